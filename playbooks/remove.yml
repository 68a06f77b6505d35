---
- name: Remove fxstack from the nodes
  hosts: all
  gather_facts: false
  tasks:
    - name: Remove
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: remove
