---
- name: Run the samples on each node, and judge their speed
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.acceptance
