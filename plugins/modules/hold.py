"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: hold
short_description: Find what holds each release, or pin one
description:
  - A job, a venv or a pin holds a release. Pruning and removal keep such a release.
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
      - V(read) looks at this node's processes, the releases' locks, and the venvs and pins on record.
      - V(merged) runs once, and puts all nodes' findings together.
      - V(pinned) and V(unpinned) write a pin into the prefix, or take it out.
    type: str
    choices: [read, merged, pinned, unpinned]
    required: true
  results:
    description: >-
      Each host's result of V(read).
    type: list
    elements: dict
  ignore:
    description: >-
      Releases to delete though a job, a venv or a pin holds them.
    type: list
    elements: str
    default: []
  named:
    description: >-
      The release, or empty to leave this host as it is.
    type: str
  note:
    description: >-
      Why the release is kept, in one line.
    type: str
    default: ''
"""

EXAMPLES = """
- name: Look for jobs, venvs and pins that hold a release
  fxstack.hpc.hold:
    state: read
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
  register: __fxstack_node_holds
"""

RETURN = """
holds:
  description: For each release that is held, the C(kind), C(who) and C(what) of each hold.
  type: dict
  returned: when read
held:
  description: For each architecture and each release that is held, the reasons in words.
  type: dict
  returned: when merged
"""
