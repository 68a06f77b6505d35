---
- name: Choose the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Show each node's active release, and any drift
  hosts: "{{ __fxstack_hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tasks:
    - name: Status
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: status
        rolespec_validate: false
      tags: [fxstack_release]
