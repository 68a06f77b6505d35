---
- name: Delete old releases
  hosts: all
  gather_facts: false
  vars:
    fxstack_bundle: ""  # not needed, and its disk may be gone
  tasks:
    - name: Prune
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: prune
        rolespec_validate: false
      tags: [fxstack_release]
