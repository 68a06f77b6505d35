"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: release_plan
short_description: Plan a deployment, or choose an installed release, for all hosts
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
      - V(promotion) chooses the release that awaits promotion, and V(pin) the active one.
    type: str
    choices: [deployment, rollback, promotion, pin]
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
    description: The hosts that a run with no limit would have.
    type: list
    elements: str
  compute:
    description: The hosts of the group C(compute).
    type: list
    elements: str
    default: []
  play_hosts:
    description: >-
      All hosts of the play.
    type: list
    elements: str
    default: []
  whole_prefix:
    description: >-
      Let a run that lacks some of the hosts that use a prefix switch, prune or remove it for all of
      them.
    type: bool
    default: false
  forget_hosts:
    description: >-
      Hosts that once used the prefix and are gone for good; ranges such as cn[01-04] work.
    type: list
    elements: str
    default: []
  releases:
    description: The release to choose in place of the usual one, for each architecture.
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
  register: __fxstack_choice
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
  description: The chosen release, by architecture.
  type: dict
  returned: in the other states
"""
