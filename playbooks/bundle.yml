---
- name: Make a bundle for an air gap
  hosts: localhost
  gather_facts: false
  roles:
    - fxstack.hpc.bundle
