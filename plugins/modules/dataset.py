"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: dataset
short_description: Put the samples' data sets in the prefix
description:
  - The controller gets each file and checks its hash. One host writes for all that share a prefix.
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
  names:
    description: The data sets to install. Fashion-MNIST is installed in any case while `fxstack_train`
      is true.
    type: list
    elements: str
    choices: [fashion-mnist, mnist, ding-de-en, bert-vocab, bert-weights]
    default: [fashion-mnist]
  train:
    description: Also install the data set that a deployment trains on.
    type: bool
    default: true
  source:
    description: A folder on the controller with data sets, tried before the OS package and the
      publisher.
    type: str
    default: ''
"""

EXAMPLES = """
- name: Install the data sets that they need
  fxstack.hpc.dataset:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    names: "{{ __fxstack_needs.datasets }}"
    train: false
"""

RETURN = """
# Only changed, and with --diff the changes.
"""
