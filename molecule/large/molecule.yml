---
# The four large samples: small on one rank and on two, and two steps in the vendor's configuration.
platforms:
  - name: cn1
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_datasets: [ding-de-en, bert-vocab, bert-weights]
        fxstack_train: false
scenario:  # the roles' own scenarios cover check mode and idempotence
  test_sequence: [create, converge, verify, destroy]
