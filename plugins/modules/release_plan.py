"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: release_plan
short_description: Plan a deployment or a rollback for all hosts
description:
  - Runs once, on the controller, and changes nothing. The result for a deployment is the C(plan)
    option of the other actions.
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: full
  diff_mode:
    description: Shows what changes.
    support: none
extends_documentation_fragment: []
options:
  state:
    description:
      - V(deployment) chooses each architecture's build host, toolchain and release.
      - V(rollback) chooses each architecture's earlier release, which all its hosts must have.
    type: str
    choices: [deployment, rollback]
    default: deployment
  nodes:
    description: What M(fxstack.hpc.node_facts) returned for each host that is still in the play.
    type: list
    elements: dict
    required: true
  train_hosts:
    description: Inventory hosts to train on; ranges such as cn[01-04] work. Empty means the group
      compute, or all hosts without it.
    type: list
    default: []
    elements: str
  inventory:
    description: All hosts of the inventory.
    type: list
    elements: str
  compute:
    description: The hosts of the group C(compute).
    type: list
    elements: str
    default: []
  releases:
    description: The release to go back to, one for each architecture. Empty means the one that
      the active release replaced.
    type: list
    default: []
    elements: str
"""

EXAMPLES = """
- name: Name the release to go back to
  fxstack.hpc.release_plan:
    state: rollback
    nodes: "{{ __fxstack_nodes }}"
    releases: "{{ fxstack_rollback_to }}"
  run_once: true
  register: __fxstack_rollback
"""

RETURN = """
platforms:
  description: For each architecture, its C(hosts), C(builder), C(launcher) and C(release), and
    whether that is C(pending) on any host.
  type: dict
  returned: for a deployment
mirror_url:
  description: The address of the mirror that a host of this run serves.
  type: str
  returned: for a deployment
releases:
  description: The release to go back to, by architecture.
  type: dict
  returned: for a rollback
"""
