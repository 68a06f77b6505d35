"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: kernels
short_description: Choose which CPU kernels a release runs
description:
  - One node times the backends, so that all nodes of an architecture compute alike. See docs/kernels.md.
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: partial
    details: Nothing is timed or verified.
  diff_mode:
    description: Shows what changes.
    support: full
extends_documentation_fragment:
  - fxstack.hpc.common.node
options:
  state:
    description:
      - V(timed) runs a short training step with each backend.
      - V(chosen) takes the fastest or the forced backend, and verifies it on A64FX.
      - V(recorded) writes the choice to C(PREFIX/ARCH/kernels).
    type: str
    choices: [timed, chosen, recorded]
    required: true
  named:
    description: >-
      In a rollback or a promotion, the release, or empty to leave this host as it is. Unset means the
      planned release.
    type: str
  timing:
    description: What V(timed) returned on the timing node.
    type: dict
  choice:
    description: What V(chosen) returned.
    type: dict
"""

EXAMPLES = """
- name: Time each kernel backend, on one A64FX node
  fxstack.hpc.kernels:
    state: timed
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
  register: __fxstack_timing
"""

RETURN = """
timing:
  description: Each backend's seconds for a step, and the fastest.
  type: dict
  returned: when timed
choice:
  description: What the record should hold.
  type: dict
  returned: when chosen
is_recorded:
  description: Whether it holds that already.
  type: bool
  returned: when chosen
"""
