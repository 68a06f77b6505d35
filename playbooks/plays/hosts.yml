---
# This play connects to no host.
- name: Choose the hosts
  hosts: "{{ 'all' if groups['all'] else 'localhost' }}"
  gather_facts: false
  vars_files: [../vars/hosts.yml]
  tasks:
    - name: Check the choice
      ansible.builtin.import_role:
        name: fxstack.hpc.survey
        tasks_from: hosts
        rolespec_validate: false
      tags: [always]
