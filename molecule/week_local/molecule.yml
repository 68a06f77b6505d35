---
# A week of a live cluster, on node-local prefixes. cn3 is a spare until the tests add it.
platforms:
  - name: cn1
  - name: cn2
  - name: cn3
    groups: [spare]
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_prefix: /opt/fxstack
        fxstack_extra_locks: ${MOLECULE_EPHEMERAL_DIRECTORY}/locks
        fxstack_train_steps: 50
        fxstack_train_min_accuracy: 0.6
verifier:
  directory: ../week/tests
scenario:
  test_sequence: [create, converge, verify, destroy]
