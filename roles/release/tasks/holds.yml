---
- name: Look for jobs, venvs and pins that hold a release
  fxstack.hpc.hold:
    state: read
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
  register: __fxstack_node_holds

- name: Put together what the nodes have found
  fxstack.hpc.hold:
    state: merged
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    results: "{{ ansible_play_hosts | map('extract', hostvars, '__fxstack_node_holds') | select('defined') | list }}"
    ignore: "{{ fxstack_ignore_holds }}"
  run_once: true
  register: __fxstack_holds
