---
- name: Remove fxstack from the nodes
  hosts: all
  gather_facts: false
  vars:
    fxstack_bundle: ""  # not needed, and its disk may be gone
  tasks:
    - name: Remove
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: remove
        rolespec_validate: false
      tags: [fxstack_release]
