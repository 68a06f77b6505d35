---
- name: Train on Fashion-MNIST after a change (about a minute)
  fxstack.hpc.training:
    state: trained
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    nodes: "{{ fxstack_train_nodes }}"
    ranks_per_node: "{{ fxstack_train_ranks_per_node }}"
    steps: "{{ fxstack_train_steps }}"
    min_accuracy: "{{ fxstack_train_min_accuracy }}"
    timeout: "{{ fxstack_train_timeout }}"
    switched: "{{ __fxstack_activation.release is defined }}"
  register: __fxstack_training
  when:
    - inventory_hostname == __fxstack_platform.launcher
    - fxstack_train is none or fxstack_train | bool

# A launcher that mounts the prefix read-only leaves the record to the build host.
- name: Record the result
  fxstack.hpc.training:
    state: recorded
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    training: "{{ __fxstack_trained.training }}"
  vars:
    __fxstack_trained: "{{ hostvars[__fxstack_platform.launcher or inventory_hostname]['__fxstack_training'] }}"
  when:
    - inventory_hostname in (__fxstack_platform.launcher, __fxstack_platform.builder)
    - __fxstack_trained.fresh | default(false)
