---
- name: Choose the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Check every host, and set aside all that was compiled
  hosts: "{{ __fxstack_hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tasks:
    - name: Check every host before any is changed
      ansible.builtin.import_role:
        name: fxstack.hpc.preflight
        rolespec_validate: false
      tags: [fxstack_preflight]

    - name: Force a rebuild
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: outdate
        rolespec_validate: false
      tags: [fxstack_release]

- name: Compile again, into a new release
  ansible.builtin.import_playbook: deploy.yml
