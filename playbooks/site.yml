---
- name: Preflight
  ansible.builtin.import_playbook: preflight.yml

- name: Deploy
  ansible.builtin.import_playbook: deploy.yml
  vars:
    # Preflight has just probed, and changed nothing.
    __fxstack_unchanged: "{{ fxstack_verify | default('quick') != 'full' }}"
