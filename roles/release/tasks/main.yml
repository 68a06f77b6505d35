---
# rollback.yml runs these tasks too, with __fxstack_rollback_to set.
- name: Verify the imports, the programs and an allreduce
  fxstack.hpc.release:
    state: verified
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    rollback_to: "{{ __fxstack_rollback_to | default(omit) }}"
    allow_partial: "{{ fxstack_allow_partial }}"
  when: __fxstack_switches | bool

- name: Time each kernel backend, on one A64FX node
  fxstack.hpc.kernels:
    state: timed
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
  register: __fxstack_timing
  when:
    - inventory_hostname == __fxstack_platform.kernels_timer
    - not __fxstack_platform.kernels_timing and __fxstack_rollback_to is undefined

- name: Choose the kernels, and verify them
  fxstack.hpc.kernels:
    state: chosen
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    rollback_to: "{{ __fxstack_rollback_to | default(omit) }}"
    timing: "{{ hostvars[__fxstack_timer]['__fxstack_timing'].timing | default({}) }}"
  vars:
    __fxstack_timer: "{{ __fxstack_platform.kernels_timer or inventory_hostname }}"
  register: __fxstack_kernels

- name: Stop unless every host is ready
  ansible.builtin.fail:
    msg: "{{ __fxstack_lost_message }}"
  run_once: true
  when: __fxstack_must_stop | bool

- name: Record the chosen kernels
  fxstack.hpc.kernels:
    state: recorded
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    rollback_to: "{{ __fxstack_rollback_to | default(omit) }}"
    choice: "{{ __fxstack_kernels.choice }}"
  when: not __fxstack_kernels.is_recorded

- name: Activate
  fxstack.hpc.release:
    state: active
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    rollback_to: "{{ __fxstack_rollback_to | default(omit) }}"
  register: __fxstack_activation
  when: __fxstack_switches | bool

- name: Go back if a host was lost meanwhile
  fxstack.hpc.release:
    state: reverted
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    rollback_to: "{{ __fxstack_rollback_to | default(omit) }}"
  when: __fxstack_must_stop | bool

- name: Stop unless every host has activated
  ansible.builtin.fail:
    msg: "{{ __fxstack_lost_message }}"
  run_once: true
  when: __fxstack_must_stop | bool
