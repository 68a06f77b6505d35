---
# Release A in a user's home; the tests deploy B, roll back, prune and remove.
platforms:
  - name: cn1
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_prefix: /home/alice
        fxstack_train_steps: 100
        fxstack_train_min_accuracy: 0.7
