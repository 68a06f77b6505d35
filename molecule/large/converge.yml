---
- name: Converge
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.os_packages
    - fxstack.hpc.mpi
    - fxstack.hpc.venv
    - fxstack.hpc.samples
    - fxstack.hpc.release
