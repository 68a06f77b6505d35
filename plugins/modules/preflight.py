"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: preflight
short_description: Check that a deployment can succeed
description:
  - Changes nothing. docs/troubleshooting.md describes each check.
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: full
  diff_mode:
    description: Shows what changes.
    support: none
extends_documentation_fragment:
  - fxstack.hpc.common.node
options:
  state:
    description:
      - V(checked) checks this host, and whether it reaches the other training nodes.
      - V(reported) runs once, and fails with all hosts' findings if any is an error. It also lists
        the OS packages that a deployment would install or change.
    type: str
    choices: [checked, reported]
    required: true
  packages:
    description: What M(fxstack.hpc.packages) found missing.
    type: dict
  open_firewall:
    description: Add the addresses of compute and training nodes to each other's trusted firewalld
      zone.
    type: bool
    default: false
  place_keys:
    description: Give the job's user an SSH key from the first training node to the compute nodes,
      and their host keys.
    type: bool
    default: false
  train:
    description: Train after each change of release or of training nodes.
    type: bool
    default: true
  train_executor:
    description: How the training job is started. With V(slurm), it needs no SSH between nodes.
    type: str
    default: ssh
    choices: [ssh, slurm]
  datasets:
    description: The data sets to install. Fashion-MNIST is installed in any case while `fxstack_train`
      is true.
    type: list
    elements: str
    choices: [fashion-mnist, mnist, ding-de-en, bert-vocab, bert-weights]
    default: [fashion-mnist]
  data_source:
    description: A folder on the controller with data sets, tried before the OS package and the
      publisher.
    type: str
    default: ''
  modulefile_link_dir:
    description: A folder on every user's MODULEPATH, where root links the modulefile. Empty means
      no link.
    type: str
    default: /etc/modulefiles
  results:
    description: Each host's result of V(checked).
    type: list
    elements: dict
  lost_hosts:
    description: The play's hosts that have failed or cannot be reached.
    type: list
    elements: str
    default: []
  allow_partial:
    description: Go on without hosts that fail or cannot be reached, leaving them on another release.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Check the node, and whether it reaches the others
  fxstack.hpc.preflight:
    state: checked
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    packages: "{{ __fxstack_packages }}"
  register: __fxstack_findings
"""

RETURN = """
findings:
  description: Each has a C(level), C(id), C(finding) and C(fix).
  type: list
  returned: when checked
report:
  description: The warnings of all hosts.
  type: str
  returned: when reported
"""
