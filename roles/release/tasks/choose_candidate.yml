---
- name: Name the release to promote
  fxstack.hpc.release_plan:
    state: promotion
    nodes: "{{ __fxstack_nodes }}"
    releases: "{{ fxstack_promote_to }}"
  run_once: true
  register: __fxstack_choice
