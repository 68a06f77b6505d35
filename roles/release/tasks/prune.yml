---
- name: Delete old releases
  fxstack.hpc.step:
    name: release.prune
  register: __fxstack_pruning

- name: Show the pruned releases
  ansible.builtin.debug:
    msg: "{{ __fxstack_pruning.pruned }}"
  when: __fxstack_pruning.pruned | default([]) | length > 0
