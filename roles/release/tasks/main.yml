---
- name: Verify the release on each node
  ansible.builtin.import_tasks: verify.yml

- name: Train before activating, in a play that has the role training
  ansible.builtin.include_role:
    name: fxstack.hpc.training
    rolespec_validate: false
  when: "'fxstack.hpc.training' in ansible_play_role_names"

- name: Activate the release
  ansible.builtin.import_tasks: activate.yml
