---
- name: Compare every file of the release with its checksum
  fxstack.hpc.release:
    state: examined
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"

- name: Plan again, since a damaged release is replaced under a new name
  ansible.builtin.import_tasks: ../../survey/tasks/gather.yml
