---
- name: Choose the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Build, ship, verify and activate a release
  hosts: "{{ __fxstack_hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  tasks:
    - name: Deploy
      ansible.builtin.import_tasks: tasks/deploy.yml
