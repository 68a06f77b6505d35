---
- name: Gather what was deleted and kept
  fxstack.hpc.prefix:
    state: reported
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    results: "{{ ansible_play_hosts | map('extract', hostvars, '__fxstack_deletion') | select('defined') | list }}"
  run_once: true
  register: __fxstack_deletions

- name: Say what was deleted, and what was kept and why
  ansible.builtin.debug:
    msg: "{{ __fxstack_deletions.text }}"
  run_once: true
