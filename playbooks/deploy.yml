---
- name: Build, ship, verify and activate a release
  hosts: all
  gather_facts: false
  tasks:
    - name: Deploy
      ansible.builtin.import_tasks: tasks/deploy.yml
