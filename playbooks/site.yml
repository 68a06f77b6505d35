---
- name: Check every host, then build, ship, verify and activate a release
  hosts: all
  gather_facts: false
  tasks:
    - name: Check every host before any is changed
      ansible.builtin.import_role:
        name: fxstack.hpc.preflight
        rolespec_validate: false
      tags: [fxstack_preflight]

    - name: Deploy
      ansible.builtin.import_tasks: tasks/deploy.yml
