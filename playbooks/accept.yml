---
- name: Choose the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Run the samples on each node, and judge their speed
  hosts: "{{ __fxstack_hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tasks:
    - name: Accept
      ansible.builtin.import_role:
        name: fxstack.hpc.acceptance
        rolespec_validate: false
      tags: [fxstack_acceptance]
