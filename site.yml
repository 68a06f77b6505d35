---
- name: Preflight
  ansible.builtin.import_playbook: playbooks/preflight.yml

- name: Deploy
  ansible.builtin.import_playbook: playbooks/deploy.yml
