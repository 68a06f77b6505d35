---
- name: Delete downloads, and keep every release
  hosts: all
  gather_facts: false
  vars:
    fxstack_bundle: ""  # not needed, and its disk may be gone
  tasks:
    - name: Clean
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: clean
        rolespec_validate: false
      tags: [fxstack_release]
