---
- name: Choose the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Check every host, and change none
  hosts: "{{ __fxstack_hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tasks:
    - name: Check every host before any is changed
      ansible.builtin.import_role:
        name: fxstack.hpc.preflight
        rolespec_validate: false
      tags: [fxstack_preflight]
