"""Documentation for the action of the same name."""

DOCUMENTATION = """
module: step
short_description: Run one of fxstack's steps (private)
description:
  - Private to the roles of this collection. Its steps and results can change in any release.
  - Needs only Python 3.6 on the node, whatever the version of ansible-core.
author: The fxstack maintainers
options:
  name:
    description: The step, as C(MODULE.FUNCTION) under C(fxstack._deploy).
    type: str
    required: true
  reuse:
    description: For a survey step, give its last result again.
    type: bool
"""

EXAMPLES = """
- name: Probe the node
  fxstack.hpc.step:
    name: survey.probe
"""
