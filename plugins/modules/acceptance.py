"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: acceptance
short_description: Run the samples on each node, and judge their speed
description:
  - The nodes run the samples. The controller, which has the baseline, judges them and writes
    the reports. See docs/acceptance.md.
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: partial
    details: No sample runs.
  diff_mode:
    description: Shows what changes.
    support: none
extends_documentation_fragment:
  - fxstack.hpc.common.node
options:
  state:
    description:
      - V(checked) checks the settings and the baseline.
      - V(measured) runs the samples, from this host.
      - V(judged) runs once, compares all runs with their references, and writes the reports.
    type: str
    choices: [checked, measured, judged]
    required: true
  settings:
    description: What to run, and how to judge it.
    type: dict
    default: {}
    suboptions:
      samples:
        description: Empty means the vendor's five, and the network test if it can run.
        type: list
        elements: str
        default: []
      size:
        description: full is the vendor's configuration.
        type: str
        default: full
        choices: [full, small]
      parameters:
        description: 'Under a sample''s name, its parameters, as in `{maskrcnn: {data: /data/coco}}`.
          Any other key is for every sample that has it.'
        type: dict
        default: {}
      layouts:
        description: Such as 4x12, for 4 ranks of 12 cores. Empty means the vendor's, or what
          fits.
        type: list
        elements: str
        default: []
      across:
        description: Also run each sample on all nodes together.
        type: bool
        default: false
      parallel:
        description: How many nodes run at a time.
        type: int
        default: 512
      timeout:
        description: Seconds after which one run is stopped.
        type: int
        default: 3600
      baseline:
        description: A file on the controller with the site's own figures.
        type: str
        default: ''
      record:
        description: Which runs to record in that file. missing leaves those that it has.
        type: str
        default: none
        choices: [none, missing, all]
      tolerance:
        description: How much slower than the baseline passes, such as 10%. Empty means the file's,
          or 20%.
        type: str
        default: ''
      require_reference:
        description: Fail also if a run has no reference.
        type: bool
        default: true
      reports:
        description: A folder on the controller. Each run's reports go in a new folder inside
          it.
        type: str
        default: ~/fxstack-accept
      nodes:
        description: With the slurm and pjm executors, how many nodes the training job asks for.
        type: int
        default: 2
  results:
    description: Each host's result of V(measured).
    type: list
    elements: dict
  lost_hosts:
    description: The play's hosts that have failed or cannot be reached.
    type: list
    elements: str
    default: []
"""

EXAMPLES = """
- name: Check the samples' parameters and the baseline
  fxstack.hpc.acceptance:
    state: checked
    settings: "{{ __fxstack_accept_settings }}"
  run_once: true
  register: __fxstack_needs
"""

RETURN = """
datasets:
  description: The data sets that the samples need.
  type: list
  returned: when checked
runs:
  description: The record of each run.
  type: list
  returned: when measured
text:
  description: The table.
  type: str
  returned: when judged
conclusion:
  description: The verdict, in a sentence.
  type: str
  returned: when judged
accepted:
  description: Whether the nodes pass.
  type: bool
  returned: when judged
"""
