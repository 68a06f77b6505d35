---
# An ordinary user deploys from a bare login node through the double of PJM. The compute nodes run no sshd.
platforms:
  - name: login
  - name: cn1
  - name: cn2
provisioner:
  options:
    limit: login
  inventory:
    group_vars:
      all:
        ansible_user: alice
        fxstack_executor: pjm
        fxstack_scheduler_queue: small
        fxstack_scheduler_account: hp000000
        fxstack_scheduler_options: [-x, PJM_LLIO_GFSCACHE=/vol0004]
        fxstack_mpi: fujitsu
        fxstack_mpi_root: /shared/tcs
        fxstack_train_steps: 100
        fxstack_train_min_accuracy: 0.7
