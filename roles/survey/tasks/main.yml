---
- name: Check the settings and probe the node
  fxstack.hpc.step:
    name: survey.probe
    reuse: "{{ __fxstack_unchanged | default(false) }}"
  register: __fxstack_probe

- name: Choose each architecture's build host and release
  fxstack.hpc.step:
    name: survey.plan
  run_once: true
  register: __fxstack_plan
