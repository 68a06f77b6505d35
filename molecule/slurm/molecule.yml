---
# An ordinary user deploys from a bare login node through real Slurm. The compute nodes run no sshd.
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
        fxstack_executor: slurm
        fxstack_scheduler_queue: a64fx
        fxstack_scheduler_options: ["--comment=it's `touch /shared/oops` \"text\""]
        fxstack_train_steps: 100
        fxstack_train_min_accuracy: 0.7
