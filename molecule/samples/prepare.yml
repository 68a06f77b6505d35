---
- name: Prepare
  hosts: all
  gather_facts: false
  tasks:
    - name: Set a private umask
      ansible.builtin.raw: >-
        sed -i '1i umask 077' ~/.bashrc || echo umask 077 > ~/.bashrc
      changed_when: true

- name: Start from an active release, for the samples to run in
  ansible.builtin.import_playbook: ../lab/deployed.yml
  vars:
    ansible_user: root
    fxstack_prefix: /shared/fxstack
