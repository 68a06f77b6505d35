---
- name: Look at the active release
  fxstack.hpc.status:
    state: read
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    verify: "{{ fxstack_verify }}"
  register: __fxstack_state

- name: Compare the nodes with each other and with the inventory
  fxstack.hpc.status:
    state: compared
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    results: "{{ ansible_play_hosts | map('extract', hostvars, '__fxstack_state') | select('defined') | list }}"
    lost_hosts: "{{ __fxstack_lost_hosts }}"
  run_once: true
  register: __fxstack_status

- name: Status
  ansible.builtin.debug:
    msg: "{{ __fxstack_status.text }}"
  run_once: true
