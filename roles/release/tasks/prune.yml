---
- name: Find the holds
  ansible.builtin.import_tasks: holds.yml

- name: Delete old releases
  fxstack.hpc.prefix:
    state: pruned
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    min_age_days: "{{ fxstack_prune_min_age_days }}"
    held: "{{ __fxstack_holds.held }}"
    ignore_holds: "{{ fxstack_ignore_holds }}"
    lost_hosts: "{{ __fxstack_lost_hosts }}"
  register: __fxstack_deletion

- name: Report
  ansible.builtin.import_tasks: report.yml
