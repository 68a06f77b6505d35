---
- name: Converge
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.venv
    - fxstack.hpc.release
