---
argument_specs:
  main:
    short_description: Prove that a release trains across nodes, before it is activated
    options:
      fxstack_train:
        type: bool
        default: true
        description: Train before each change of release, and after a change of training nodes.
      fxstack_train_hosts:
        type: list
        default: []
        description: >-
          Inventory hosts to train on; ranges such as cn[01-04] work. Empty means the group compute, or
          all hosts without it.
        elements: str
      fxstack_train_executor:
        type: str
        default: ssh
        choices: [ssh, slurm]
        description: >-
          With slurm, a deployment over SSH submits the training job, with the scheduler's queue, account
          and options.
      fxstack_train_dir:
        type: str
        default: "~"
        description: >-
          For that job, a folder that the job's user can write and that all nodes share.
      fxstack_train_nodes:
        type: int
        default: 2
        description: Under a scheduler, how many nodes the training job asks for.
      fxstack_train_ranks_per_node:
        type: int
        default: 0
        description: 0 means one rank on each node, or two if there is only one node.
      fxstack_train_steps:
        type: int
        default: 800
        description: Training steps, each of 64 images for each rank.
      fxstack_train_min_accuracy:
        type: float
        default: 0.85
        description: The run fails below this test accuracy.
      fxstack_train_allow_tcp:
        type: bool
        default: false
        description: Pass the proof though MPI used TCP between nodes that have InfiniBand.
      fxstack_train_timeout:
        type: int
        default: 1800
        description: Seconds after which the job is stopped.
