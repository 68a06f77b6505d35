---
- name: Look at the release's manifest, or at every file
  fxstack.hpc.release:
    state: examined
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    verify: "{{ fxstack_verify }}"

- name: Plan again, since a damaged release is replaced under a new name
  ansible.builtin.import_tasks: ../../survey/tasks/gather.yml
