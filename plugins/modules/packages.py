"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: packages
short_description: Find and install the OS packages that a node lacks
description:
  - The site's proxy and repositories hold for this run only. dnf's and apt's own files are never
    edited.
  - dnf resolves first. If it would change a core library or an MPI, nothing is installed.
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
  - fxstack.hpc.common.proxy
options:
  state:
    description:
      - V(checked) finds the missing packages, and changes nothing.
      - V(present) installs them with dnf. In check mode it lists them, on any OS.
      - V(apt_configured) writes the proxy's settings for a task of M(ansible.builtin.apt), in
        a folder that only root reads.
      - V(apt_unconfigured) deletes that folder.
    type: str
    choices: [checked, present, apt_configured, apt_unconfigured]
    required: true
  purpose:
    description: Whether the packages are for the release, or for the mirror's web server.
    type: str
    default: release
    choices: [release, mirror]
  install:
    description: Install missing OS packages when running as root. Otherwise preflight lists them.
    type: bool
    default: true
  repositories:
    description: Base URLs to use in place of the node's repositories, such as the CentOS vault
      or a DVD. $basearch is expanded.
    type: list
    default: []
    elements: str
  gpg_keys:
    description: URLs of the keys that sign those repositories. Empty means the keys in /etc/pki/rpm-gpg.
    type: list
    default: []
    elements: str
  allow_changes:
    description: For V(checked), the core libraries and MPI packages that dnf may upgrade or replace,
      by name or by a pattern.
    type: list
    default: []
    elements: str
  mirror_url:
    description: A mirror whose host is not in this run, such as http://login:8008.
    type: str
    default: ''
  missing:
    description: The result of V(checked).
    type: dict
  folder:
    description: The folder that V(apt_configured) returned.
    type: str
    default: ''
"""

EXAMPLES = """
- name: Write this run's apt settings
  fxstack.hpc.packages:
    state: apt_configured
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
  register: __fxstack_apt_settings
"""

RETURN = """
missing:
  description: The packages' names.
  type: list
  returned: when checked
changes:
  description: What dnf would do. Each has an C(action), a C(name), C(before) and C(after).
  type: list
  returned: when checked
can_install:
  description: Whether this run may and can install them.
  type: bool
  returned: when checked
purposes:
  description: What they are for, such as C(python) or C(mpi).
  type: list
  returned: when checked
environment:
  description: The variables with which apt reads the settings.
  type: dict
  returned: when apt_configured
folder:
  description: Where the settings are.
  type: str
  returned: when apt_configured
"""
