---
- name: Name the release to pin
  fxstack.hpc.release_plan:
    state: pin
    nodes: "{{ __fxstack_nodes }}"
    releases: "{{ fxstack_pin_release }}"
  run_once: true
  register: __fxstack_choice

- name: Pin it
  fxstack.hpc.hold:
    state: pinned
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    named: "{{ __fxstack_choice.releases[__fxstack_node.facts.arch] | default('') }}"
    note: "{{ fxstack_pin_note }}"
