---
# A release on a small disk; the tests then kill later deployments, and fill that disk under them.
platforms:
  - name: cn1
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_prefix: /small/fxstack
        fxstack_build_dir: /small/build
        fxstack_train_ranks_per_node: 1
        fxstack_train_steps: 20
        fxstack_train_min_accuracy: 0.3
