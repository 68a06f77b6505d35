---
- name: Converge
  ansible.builtin.import_playbook: ../week/converge.yml
