---
- name: Name the release to activate
  fxstack.hpc.step:
    name: release.choose_planned
  register: __fxstack_target

- name: Verify and activate
  ansible.builtin.import_tasks: switch.yml
