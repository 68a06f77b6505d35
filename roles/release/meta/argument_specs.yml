---
argument_specs:
  main:
    short_description: Verify a release on every node, then make it the active one
    options:
      fxstack_kernels:
        type: str
        default: auto
        choices: [auto, fastest, stock, onednn, fxstack, none]
        description: >-
          The CPU kernels that TensorFlow runs. `auto` builds fxstack's library for aarch64, and on A64FX
          times three backends and takes the fastest; `fastest` does both on any node. `stock`, `onednn` and
          `fxstack` force a backend. `none` builds and chooses nothing.
  examine:
    short_description: Have a damaged release replaced by the deployment that follows
    options:
      fxstack_verify:
        type: str
        default: quick
        choices: [quick, full]
        description: >-
          With full, deploy.yml and status.yml compare each file of the installed release with its checksum, and
          deploy.yml replaces a damaged release.
  rollback:
    short_description: Verify an earlier release, then make it the active one
    options:
      fxstack_rollback_to:
        type: list
        default: []
        description: >-
          The release to go back to, one for each architecture. Empty means the one that the active release
          replaced.
        elements: str
  prune:
    short_description: Delete old releases, but never the active one or the one before it
    options:
      fxstack_prune_min_age_days:
        type: float
        default: 14
        description: >-
          Keep releases that were active or installed within this many days. Make it longer than your
          longest job.
  remove:
    short_description: Delete what fxstack wrote in the prefix
    options: {}
