---
# No root and no MPI: an ordinary user deploys into her node-local homes, and Gloo carries the training.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        ansible_user: alice
        fxstack_prefix: ""
        fxstack_job_user: ""
