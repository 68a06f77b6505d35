---
- name: Serve a bundle, and deploy nothing
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.mirror
