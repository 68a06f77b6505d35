"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: training
short_description: Prove that a release trains across nodes
description:
  - Trains on Fashion-MNIST as the job's user, unless the last job that passed had the same release and nodes.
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
      - V(recorded) writes that record, or that the job failed.
    type: str
    choices: [trained, recorded]
    required: true
  nodes:
    description: Under a scheduler, how many nodes the training job asks for.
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
  allow_tcp:
    description: Pass the proof though MPI used TCP between nodes that have InfiniBand.
    type: bool
    default: false
  candidate:
    description: >-
      Train the planned or named release, and not the active one.
    type: bool
    default: false
  named:
    description: >-
      In a rollback or a promotion, the release, or empty to leave this host as it is. Unset means the
      planned release.
    type: str
  submit:
    description: >-
      How a deployment over SSH starts the job.
    type: dict
    default: {}
    suboptions:
      executor:
        description: >-
          With slurm, a deployment over SSH submits the training job, with the scheduler's queue,
          account and options.
        type: str
        default: ssh
        choices: [ssh, slurm]
      dir:
        description: >-
          For that job, a folder that the job's user can write and that all nodes share.
        type: str
        default: '~'
      queue:
        description: >-
          The partition.
        type: str
        default: ''
      account:
        description: >-
          The account.
        type: str
        default: ''
      options:
        description: >-
          More arguments for sbatch, one in each item.
        type: list
        elements: str
        default: []
  lost_hosts:
    description: >-
      The play's hosts that have failed or cannot be reached.
    type: list
    elements: str
    default: []
  outcome:
    description: >-
      What V(trained) returned.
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
  register: __fxstack_training
"""

RETURN = """
training:
  description: The C(job), and its C(result) with the test accuracy.
  type: dict
  returned: when trained
failure:
  description: Why the job failed. The task itself does not fail, so that this can be recorded.
  type: str
  returned: when it did
fresh:
  description: Whether the job ran in this task.
  type: bool
  returned: when it did
"""
