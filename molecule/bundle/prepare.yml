---
- name: Prepare
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Delete an earlier run's bundle
      ansible.builtin.file:
        path: "{{ fxstack_bundle }}"
        state: absent
