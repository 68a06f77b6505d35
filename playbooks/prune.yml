---
- name: Delete old releases
  hosts: all
  gather_facts: false
  tasks:
    - name: Prune
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: prune
