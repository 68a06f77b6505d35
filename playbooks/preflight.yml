---
- name: Check every host, and change none
  hosts: all
  gather_facts: false
  tasks:
    - name: Check every host before any is changed
      ansible.builtin.import_role:
        name: fxstack.hpc.preflight
        rolespec_validate: false
      tags: [fxstack_preflight]
