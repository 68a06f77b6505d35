---
- name: Name the release to go back to
  fxstack.hpc.release_plan:
    state: rollback
    nodes: "{{ __fxstack_nodes }}"
    releases: "{{ fxstack_rollback_to }}"
  run_once: true
  register: __fxstack_rollback

- name: Verify and activate it
  ansible.builtin.import_tasks: main.yml
  vars:
    __fxstack_rollback_to: "{{ __fxstack_rollback.releases[__fxstack_node.facts.arch] | default('') }}"
