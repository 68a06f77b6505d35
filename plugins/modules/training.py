"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: training
short_description: Prove that the active release trains across nodes
description:
  - Trains on Fashion-MNIST as the job's user, once for each activation and set of nodes.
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
      - V(trained) starts the job from this host, unless the prefix has a record of the same job.
      - V(recorded) writes that record.
    type: str
    choices: [trained, recorded]
    required: true
  nodes:
    description: With the slurm and pjm executors, how many nodes the training job asks for.
    type: int
    default: 2
  ranks_per_node:
    description: 0 means one rank on each node, or two if there is only one node.
    type: int
    default: 0
  steps:
    description: Training steps, each of 64 images for each rank.
    type: int
    default: 800
  min_accuracy:
    description: The run fails below this test accuracy.
    type: float
    default: 0.85
  timeout:
    description: Seconds after which the job is stopped.
    type: int
    default: 1800
  switched:
    description: For check mode, whether a real run would have activated another release by now.
    type: bool
    default: false
  training:
    description: What V(trained) returned.
    type: dict
"""

EXAMPLES = """
- name: Train on Fashion-MNIST after a change (about a minute)
  fxstack.hpc.training:
    state: trained
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    nodes: "{{ fxstack_train_nodes }}"
    ranks_per_node: "{{ fxstack_train_ranks_per_node }}"
    steps: "{{ fxstack_train_steps }}"
    min_accuracy: "{{ fxstack_train_min_accuracy }}"
    timeout: "{{ fxstack_train_timeout }}"
    switched: "{{ __fxstack_activation.release is defined }}"
  register: __fxstack_training
"""

RETURN = """
training:
  description: The C(job), and its C(result) with the test accuracy.
  type: dict
  returned: when trained
fresh:
  description: Whether the job ran in this task.
  type: bool
  returned: when it did
"""
