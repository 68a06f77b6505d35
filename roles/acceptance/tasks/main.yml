---
- name: Check the samples' parameters and the baseline
  fxstack.hpc.acceptance:
    state: checked
    settings: "{{ __fxstack_accept_settings }}"
  run_once: true
  register: __fxstack_needs

- name: Install the data sets that they need
  fxstack.hpc.dataset:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    names: "{{ __fxstack_needs.datasets }}"
    train: false
    source: "{{ fxstack_data_source | default(omit) }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"

- name: Test the network and run the samples on each node (the vendor's five take over an hour)
  fxstack.hpc.acceptance:
    state: measured
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    settings: "{{ __fxstack_accept_settings }}"
  register: __fxstack_runs
  when: inventory_hostname == __fxstack_platform.launcher

- name: Judge the runs and write the reports
  fxstack.hpc.acceptance:
    state: judged
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    settings: "{{ __fxstack_accept_settings }}"
    results: "{{ ansible_play_hosts | map('extract', hostvars, '__fxstack_runs') | select('defined') | list }}"
    lost_hosts: "{{ __fxstack_lost_hosts }}"
  run_once: true
  register: __fxstack_verdict

- name: Show the table
  ansible.builtin.debug:
    msg: "{{ __fxstack_verdict.text }}"
  run_once: true

- name: Fail unless the nodes are accepted
  ansible.builtin.fail:
    msg: "{{ __fxstack_verdict.conclusion }}"
  run_once: true
  when: not __fxstack_verdict.accepted
