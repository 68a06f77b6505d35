---
- name: Find the holds
  ansible.builtin.import_tasks: holds.yml

- name: Choose one host for each shared prefix
  fxstack.hpc.prefix:
    state: elected
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
  register: __fxstack_election

- name: Delete what fxstack wrote
  fxstack.hpc.prefix:
    state: absent
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    elected: "{{ __fxstack_election.elected }}"
    modulefile_link_dir: "{{ fxstack_modulefile_link_dir | default(omit) }}"
    held: "{{ __fxstack_holds.held }}"
    ignore_holds: "{{ fxstack_ignore_holds }}"
    lost_hosts: "{{ __fxstack_lost_hosts }}"
  register: __fxstack_deletion

- name: Report
  ansible.builtin.import_tasks: report.yml

- name: Stop if a hold keeps the prefix
  ansible.builtin.fail:
    msg: "fxstack was not removed, since {{ __fxstack_deletions.held | join(' and ') }} is held. See above."
  run_once: true
  when: __fxstack_deletions.held | length > 0
