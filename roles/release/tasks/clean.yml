---
- name: Delete the downloads in the prefix
  fxstack.hpc.prefix:
    state: clean
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"

- name: Delete the downloads on the controller
  fxstack.hpc.prefix:
    state: clean
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    controller: true
  run_once: true
