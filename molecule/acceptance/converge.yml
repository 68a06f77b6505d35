---
- name: Converge
  ansible.builtin.import_playbook: ../../playbooks/accept.yml
