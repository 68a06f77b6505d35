---
- name: Prepare
  hosts: all
  gather_facts: false
  tasks:
    - name: Mark the time before the facts are first gathered
      ansible.builtin.raw: >-
        touch /root/before
      changed_when: true
