---
- name: Serve a bundle, and deploy nothing
  hosts: all
  gather_facts: false
  tasks:
    - name: Serve
      ansible.builtin.import_role:
        name: fxstack.hpc.mirror
        rolespec_validate: false
      tags: [fxstack_mirror]
