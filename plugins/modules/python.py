"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: python
short_description: Provide the stack's Python where the OS has none
description:
  - Does nothing if the node has a Python of the stack's version, or the provider is Spack.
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
      - V(built) compiles it on this host, unless the controller's cache has it.
      - V(installed) unpacks it in the prefix, once for all hosts that share that.
    type: str
    choices: [built, installed]
    required: true
  jobs:
    description: Compile jobs at once. 0 means one for each core, and at most one for each 2 GiB
      of free memory.
    type: int
    default: 0
  coming_packages:
    description: For check mode, the C(purposes) of the OS packages that a real run would have
      installed by now.
    type: list
    elements: str
    default: []
"""

EXAMPLES = """
- name: Compile Python (minutes; log in PREFIX/.fxstack/logs)
  fxstack.hpc.python:
    state: built
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    coming_packages: "{{ __fxstack_coming }}"
"""

RETURN = """
# Only changed, and with --diff the changes.
"""
