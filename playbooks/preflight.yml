---
- name: Check every host before any is changed
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.preflight
