---
- name: Converge
  ansible.builtin.import_playbook: ../../playbooks/mirror.yml
