---
- name: Verify the release
  ansible.builtin.import_role:
    name: fxstack.hpc.release
    tasks_from: verify
    rolespec_validate: false
  tags: [fxstack_release]

- name: Prove that it trains
  ansible.builtin.import_role:
    name: fxstack.hpc.training
    rolespec_validate: false
  tags: [fxstack_training]

- name: Activate it
  ansible.builtin.import_role:
    name: fxstack.hpc.release
    tasks_from: activate
    rolespec_validate: false
  tags: [fxstack_release]

- name: Say what is active
  ansible.builtin.import_role:
    name: fxstack.hpc.release
    tasks_from: summary
    rolespec_validate: false
  tags: [fxstack_release, fxstack_training]
