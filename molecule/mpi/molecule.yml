---
# Two nodes behind firewalld, with no keys between them.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_mpi_open_firewall: true
