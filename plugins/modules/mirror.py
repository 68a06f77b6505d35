"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: mirror
short_description: Serve bundles to pip, dnf and Spack
description:
  - nginx runs as a service of its own, so the site's nginx.conf and nginx.service stay as they
    are.
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: full
  diff_mode:
    description: Shows what changes.
    support: full
extends_documentation_fragment:
  - fxstack.hpc.common.node
options:
  state:
    description:
      - V(unpacked) lays out the hosts' bundles in this host's mirror folder.
      - V(located) finds the address at which the mirror sees this host.
      - V(inspected) returns the values for the templates of nginx's files.
      - V(serving) writes those files, sets SELinux labels, and starts C(fxstack-mirror.service).
      - V(used) writes this host's C(pip.conf), Spack's C(mirrors.yaml) and, as root, dnf's repository
        file.
    type: str
    choices: [unpacked, located, inspected, serving, used]
    required: true
  url:
    description: A mirror whose host is not in this run, such as http://login:8008.
    type: str
    default: ''
  hosts:
    description: The hosts that may read the site's own data sets.
    type: list
    elements: str
  addresses:
    description: What V(located) returned on the hosts of this run.
    type: list
    elements: dict
  configuration:
    description: The text of C(/etc/nginx/fxstack-mirror.conf).
    type: str
  unit:
    description: The text of the systemd unit.
    type: str
  repository:
    description: The text of C(/etc/yum.repos.d/fxstack-mirror.repo).
    type: str
"""

EXAMPLES = """
- name: Unpack the bundle
  fxstack.hpc.mirror:
    state: unpacked
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
"""

RETURN = """
address:
  description: This host's address.
  type: str
  returned: when located
clients:
  description: The address of each of O(hosts).
  type: dict
  returned: when inspected
nginx:
  description: The program's path.
  type: str
  returned: when inspected
public_datasets:
  description: The data sets that anyone may read.
  type: list
  returned: when inspected
"""
