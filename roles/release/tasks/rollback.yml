---
- name: Choose the release
  ansible.builtin.import_tasks: choose_earlier.yml

- name: Verify and activate it
  ansible.builtin.import_tasks: main.yml
  vars:
    __fxstack_named: "{{ __fxstack_choice.releases[__fxstack_node.facts.arch] | default('') }}"
    __fxstack_how: rolled back
