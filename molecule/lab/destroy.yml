---
- name: Remove the scenario's nodes
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Take the lab down
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", "{{ playbook_dir }}/lab", down]
      changed_when: true
