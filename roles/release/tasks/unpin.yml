---
- name: Name the pinned release
  fxstack.hpc.release_plan:
    state: pin
    nodes: "{{ __fxstack_nodes }}"
    releases: "{{ fxstack_pin_release }}"
  run_once: true
  register: __fxstack_choice

- name: Take its pin away
  fxstack.hpc.hold:
    state: unpinned
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    named: "{{ __fxstack_choice.releases[__fxstack_node.facts.arch] | default('') }}"
