---
# In a rollback or a promotion, __fxstack_named is the release. Otherwise it is the planned one.
- name: Verify the imports, the programs and an allreduce
  fxstack.hpc.release:
    state: verified
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    named: "{{ __fxstack_named | default(omit) }}"
    allow_partial: "{{ fxstack_allow_partial }}"
  register: __fxstack_verification
  when: __fxstack_verifies | bool

- name: Record that for the nodes that cannot write the prefix
  fxstack.hpc.release:
    state: recorded
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    passed: "{{ __fxstack_passed_read_only }}"
  when:
    - inventory_hostname == __fxstack_platform.builder
    - __fxstack_passed_read_only | length > 0

- name: Time each kernel backend, on one A64FX node
  fxstack.hpc.kernels:
    state: timed
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
  register: __fxstack_timing
  when:
    - inventory_hostname == __fxstack_platform.kernels_timer
    - not __fxstack_platform.kernels_timing and __fxstack_named is undefined

- name: Choose the kernels, and verify them
  fxstack.hpc.kernels:
    state: chosen
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    named: "{{ __fxstack_named | default(omit) }}"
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
    named: "{{ __fxstack_named | default(omit) }}"
    choice: "{{ __fxstack_kernels.choice }}"
  when: not __fxstack_kernels.is_recorded
