---
- name: Name the release to go back to
  fxstack.hpc.step:
    name: release.choose_earlier
  run_once: true
  register: __fxstack_target

- name: Verify and activate
  ansible.builtin.import_tasks: switch.yml
