---
- name: Install the OS packages, which the bundle lacks
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.os_packages
