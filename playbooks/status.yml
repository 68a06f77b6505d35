---
- name: Show each node's active release, and any drift
  hosts: all
  gather_facts: false
  tasks:
    - name: Status
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: status
        rolespec_validate: false
      tags: [fxstack_release]
