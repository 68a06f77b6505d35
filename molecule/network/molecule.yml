---
# The network test on three nodes. All links are shaped, so that the wire and not this machine's load sets
# their speed.
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_train_hosts: [cn1, cn2, login]
        fxstack_accept_samples: [network]
        fxstack_accept_reports: ${MOLECULE_EPHEMERAL_DIRECTORY}/reports
scenario:  # the roles' own scenarios cover check mode and idempotence
  test_sequence: [create, converge, verify, destroy]
