---
- name: Gather the results
  fxstack.hpc.status:
    state: summarized
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    nodes: "{{ __fxstack_nodes }}"
    activations: "{{ ansible_play_hosts | map('extract', hostvars, '__fxstack_activation') | select('defined') | list }}"
    trainings: "{{ ansible_play_hosts | map('extract', hostvars, '__fxstack_training') | select('defined') | list }}"
    lost_hosts: "{{ __fxstack_lost_hosts }}"
    modulefile_link_dir: "{{ fxstack_modulefile_link_dir | default(omit) }}"
  run_once: true
  register: __fxstack_summary

- name: Summary
  ansible.builtin.debug:
    msg: "{{ __fxstack_summary.text }}"
  run_once: true
