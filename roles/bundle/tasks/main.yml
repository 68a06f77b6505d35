---
- name: Download, write and verify the bundle
  fxstack.hpc.step:
    name: bundling.create
  run_once: true
  register: __fxstack_bundle

- name: Say what it holds
  ansible.builtin.debug:
    msg: "{{ __fxstack_bundle.report }}"
  run_once: true
