---
- name: Start a new generation of builds
  fxstack.hpc.prefix:
    state: outdated
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
