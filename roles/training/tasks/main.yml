---
# It trains the release that this run has verified, and else the active one.
- name: Train on Fashion-MNIST after a change (about a minute)
  fxstack.hpc.training:
    state: trained
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    candidate: "{{ __fxstack_verification is defined }}"
    named: "{{ __fxstack_named | default(omit) }}"
    nodes: "{{ fxstack_train_nodes }}"
    ranks_per_node: "{{ fxstack_train_ranks_per_node }}"
    steps: "{{ fxstack_train_steps }}"
    min_accuracy: "{{ fxstack_train_min_accuracy }}"
    timeout: "{{ fxstack_train_timeout }}"
    allow_tcp: "{{ fxstack_train_allow_tcp }}"
    submit:
      executor: "{{ fxstack_train_executor }}"
      dir: "{{ fxstack_train_dir }}"
      queue: "{{ fxstack_scheduler_queue }}"
      account: "{{ fxstack_scheduler_account }}"
      options: "{{ fxstack_scheduler_options }}"
    lost_hosts: "{{ __fxstack_lost_hosts }}"
  register: __fxstack_training
  when:
    - inventory_hostname == __fxstack_platform.launcher
    - fxstack_train is none or fxstack_train | bool

- name: Record the result
  fxstack.hpc.training:
    state: recorded
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    outcome: "{{ __fxstack_outcome }}"
  vars:
    __fxstack_outcome: "{{ hostvars[__fxstack_platform.launcher or inventory_hostname]['__fxstack_training'] }}"
  when: __fxstack_outcome.release is defined

- name: Stop if the job failed
  ansible.builtin.fail:
    msg: "{{ __fxstack_training.failure }}"
  when: __fxstack_training.failure is defined
