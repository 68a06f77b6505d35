---
- name: Prepare
  hosts: all
  gather_facts: false
  tasks:
    - name: Set a private umask
      ansible.builtin.raw: >-
        sed -i '1i umask 077' ~/.bashrc || echo umask 077 > ~/.bashrc
      changed_when: true
