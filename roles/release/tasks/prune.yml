---
- name: Delete old releases
  fxstack.hpc.prefix:
    state: pruned
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    min_age_days: "{{ fxstack_prune_min_age_days }}"
  register: __fxstack_pruning

- name: Show the pruned releases
  ansible.builtin.debug:
    msg: "{{ __fxstack_pruning.pruned }}"
  when: __fxstack_pruning.pruned | length > 0
