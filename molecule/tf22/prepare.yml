---
- name: Prepare
  hosts: cn1
  gather_facts: false
  tasks:
    - name: Put a Python 3.8 on the shared volume
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/files/send-python.sh", "{{ lab_state }}/ssh_config", cn1, /shared/python3.8]
      changed_when: true
      delegate_to: localhost
      vars:
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
