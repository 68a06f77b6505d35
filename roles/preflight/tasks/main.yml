---
- name: Look for missing OS packages
  fxstack.hpc.step:
    name: packages.survey
  register: __fxstack_packages

- name: Check the node and its way to the others
  fxstack.hpc.step:
    name: preflight.review
  register: __fxstack_review

- name: Stop if any host is unsafe
  fxstack.hpc.step:
    name: preflight.report
  run_once: true
  register: __fxstack_preflight

- name: Show what is unusual
  ansible.builtin.debug:
    msg: "{{ __fxstack_preflight.report }}"
  run_once: true
  when: __fxstack_preflight.report | length > 0
