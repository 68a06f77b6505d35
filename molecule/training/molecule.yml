---
# Training on the one node that the admin names, and users' own jobs over SSH.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_train_hosts: [cn2]
        fxstack_train_steps: 100
        fxstack_train_min_accuracy: 0.7
