---
- name: Prepare
  hosts: cn1
  gather_facts: false
  tasks:
    - name: Put the prefix on the small disk
      ansible.builtin.raw: mkdir /small/fxstack && ln -s /small/fxstack /opt/fxstack
      changed_when: true
