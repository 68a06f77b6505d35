---
- name: Check
  ansible.builtin.import_playbook: preflight.yml

- name: Set aside all that was compiled
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.survey
  tasks:
    - name: Start a new generation of builds
      fxstack.hpc.step:
        name: maintenance.start_generation

- name: Compile again, into a new release
  ansible.builtin.import_playbook: deploy.yml
