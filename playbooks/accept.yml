---
- name: Run the samples on each node, and judge their speed
  hosts: all
  gather_facts: false
  tasks:
    - name: Accept
      ansible.builtin.import_role:
        name: fxstack.hpc.acceptance
        rolespec_validate: false
      tags: [fxstack_acceptance]
