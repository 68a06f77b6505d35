---
- name: Name the release to go back to
  fxstack.hpc.release_plan:
    state: rollback
    nodes: "{{ __fxstack_nodes }}"
    releases: "{{ fxstack_rollback_to }}"
  run_once: true
  register: __fxstack_choice
