---
- name: Check and deploy
  ansible.builtin.import_playbook: playbooks/site.yml
