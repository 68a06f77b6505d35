---
- name: Prepare
  hosts: all
  gather_facts: false
  vars:
    ansible_user: root
    ansible_become: false
  tasks:
    - name: Give the node a Japanese locale, and mount /tmp noexec
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", "{{ playbook_dir }}/files/from_outside.py", "{{ inventory_hostname }}"]
      environment:
        PYTHONPATH: "{{ playbook_dir }}/../lab"
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      delegate_to: localhost
      changed_when: true

    - name: Make the node untidy
      ansible.builtin.script: files/untidy.sh {{ ansible_become_password | quote }}
      changed_when: true

    - name: Leave the sessions from before that
      ansible.builtin.meta: reset_connection
