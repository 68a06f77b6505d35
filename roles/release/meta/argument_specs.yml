---
argument_specs:
  main:
    short_description: Verify a release on every node, then make it the active one
    options:
      fxstack_activate:
        type: bool
        default: true
        description: >-
          With false, the release is installed, verified and trained, and users can try it by name. promote.yml
          makes it the active one.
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
          replaced, or the nearest before it that has not failed its training proof.
        elements: str
  choose_candidate:
    short_description: Name the release that promote.yml activates
    options:
      fxstack_promote_to:
        type: list
        default: []
        elements: str
        description: >-
          The release to activate, one for each architecture. Empty means the one that awaits promotion.
  pin:
    short_description: Keep a release from being deleted, until unpin.yml
    options:
      fxstack_pin_release:
        type: list
        default: []
        elements: str
        description: >-
          The release to pin or unpin, one for each architecture. Empty means the active one.
      fxstack_pin_note:
        type: str
        default: ""
        description: >-
          Why the release is kept, in one line.
  prune:
    short_description: Delete old releases, but never the active one, the rollback target or one that is held
    options:
      fxstack_prune_min_age_days:
        type: float
        default: 14
        description: >-
          Keep releases that were active or installed within this many days. A job that waits in a queue holds
          nothing yet, so make it longer than such a wait.
      fxstack_ignore_holds:
        type: list
        default: []
        elements: str
        description: >-
          Releases to delete though a job, a venv or a pin holds them. It also serves remove.yml.
  remove:
    short_description: Undo what fxstack did on the nodes, and delete the prefix if no other host uses it
    options: {}
