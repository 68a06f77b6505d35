---
argument_specs:
  main:
    short_description: Run the samples on each of the training nodes, and judge their speed
    options:
      fxstack_accept_samples:
        type: list
        elements: str
        default: []
        description: Empty means the vendor's five, and `network`, the network test, if it can run.
      fxstack_accept_size:
        type: str
        default: full
        choices: [full, small]
        description: full is the vendor's configuration.
      fxstack_accept_parameters:
        type: dict
        default: {}
        description: >-
          Under a sample's name, its parameters, as in `{maskrcnn: {data: /data/coco}}`. Any other key is for
          every sample that has it.
      fxstack_accept_layouts:
        type: list
        elements: str
        default: []
        description: Such as 4x12, for 4 ranks of 12 cores. Empty means the vendor's, or what fits.
      fxstack_accept_across:
        type: bool
        default: false
        description: Also run each sample on all nodes together.
      fxstack_accept_parallel:
        type: int
        default: 512
        description: How many nodes run at a time.
      fxstack_accept_timeout:
        type: int
        default: 3600
        description: Seconds after which one run is stopped.
      fxstack_accept_baseline:
        type: str
        default: ""
        description: A file on the controller with the site's own figures.
      fxstack_accept_record:
        type: str
        default: none
        choices: [none, missing, all]
        description: Which runs to record in that file. missing leaves those that it has.
      fxstack_accept_tolerance:
        type: str
        default: ""
        description: How much slower than the baseline passes, such as 10%. Empty means the file's, or 20%.
      fxstack_accept_require_reference:
        type: bool
        default: true
        description: Fail also if a run has no reference.
      fxstack_accept_reports:
        type: str
        default: ~/fxstack-accept
        description: A folder on the controller. Each run's reports go in a new folder inside it.
