---
- name: Choose the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Serve a bundle, and deploy nothing
  hosts: "{{ __fxstack_hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tasks:
    - name: Serve
      ansible.builtin.import_role:
        name: fxstack.hpc.mirror
        rolespec_validate: false
      tags: [fxstack_mirror]
