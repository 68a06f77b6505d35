---
- name: Gather the results
  fxstack.hpc.step:
    name: summary.compose
  run_once: true
  register: __fxstack_summary

- name: Summary
  ansible.builtin.debug:
    msg: "{{ __fxstack_summary.text }}"
  run_once: true
