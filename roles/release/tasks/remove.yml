---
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
  register: __fxstack_removal

- name: Show the removed paths
  ansible.builtin.debug:
    msg: "{{ __fxstack_removal.removed }}"
  when: __fxstack_removal.removed | length > 0
