---
- name: Go back to an earlier release
  hosts: all
  gather_facts: false
  vars:
    fxstack_bundle: ""  # not needed, and its disk may be gone
  tasks:
    - name: Roll back
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: rollback
        rolespec_validate: false
      tags: [fxstack_release]

    - name: Prove that it trains
      ansible.builtin.import_role:
        name: fxstack.hpc.training
        rolespec_validate: false
      tags: [fxstack_training]

    - name: Say what is active
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: summary
        rolespec_validate: false
      tags: [fxstack_release, fxstack_training]
