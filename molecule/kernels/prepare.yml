---
- name: Prepare
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.os_packages
