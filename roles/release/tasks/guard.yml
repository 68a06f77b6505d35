---
- name: Stop if other hosts use the prefix
  ansible.builtin.fail:
    msg: >-
      {{ __fxstack_refusals | first }}
      To install and prove the release without switching to it, add -e fxstack_activate=false.
  vars:
    __fxstack_refusals: "{{ __fxstack_plan.platforms.values() | map(attribute='switch_refused') | select | list }}"
  run_once: true
  when: __fxstack_activates | bool and __fxstack_refusals | length > 0
