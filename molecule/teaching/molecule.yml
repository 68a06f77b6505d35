---
# The teaching samples at full size, on MNIST from a folder, and with a worker killed.
platforms:
  - name: cn1
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_datasets: [mnist]
        fxstack_data_source: "{{ lab_state }}/mnist"
scenario:  # the roles' own scenarios cover check mode and idempotence
  test_sequence: [create, prepare, converge, verify, destroy]
