---
# Release A on node-local prefixes, cn1's on a small disk; the tests then break deployments of B.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_prefix: /opt/fxstack
        fxstack_train_steps: 50
        fxstack_train_min_accuracy: 0.6
