---
- name: Converge
  ansible.builtin.import_playbook: ../../playbooks/bundle.yml
