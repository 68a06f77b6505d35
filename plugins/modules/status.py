"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: status
short_description: Report what is active on the nodes
description:
  - Changes nothing.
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
      - V(read) looks at this node's active release.
      - V(compared) runs once, and compares the nodes with each other and with the plan.
      - V(summarized) runs once, and gives the last lines of a deployment.
    type: str
    choices: [read, compared, summarized]
    required: true
  verify:
    description: With V(full), compare each file of the release with its checksum.
    type: str
    default: quick
    choices: [quick, full]
  results:
    description: Each host's result of V(read).
    type: list
    elements: dict
  nodes:
    description: What M(fxstack.hpc.node_facts) returned for each host that is still in the play.
    type: list
    elements: dict
  activations:
    description: What M(fxstack.hpc.release) returned on activating.
    type: list
    elements: dict
    default: []
  trainings:
    description: What M(fxstack.hpc.training) returned.
    type: list
    elements: dict
    default: []
  lost_hosts:
    description: The play's hosts that have failed or cannot be reached.
    type: list
    elements: str
    default: []
  modulefile_link_dir:
    description: A folder on every user's MODULEPATH, where root links the modulefile. Empty means
      no link.
    type: str
    default: /etc/modulefiles
"""

EXAMPLES = """
- name: Look at the active release
  fxstack.hpc.status:
    state: read
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    verify: "{{ fxstack_verify }}"
  register: __fxstack_state
"""

RETURN = """
state:
  description: The active release, and what it lacks.
  type: dict
  returned: when read
text:
  description: The report.
  type: str
  returned: when compared or summarized
"""
