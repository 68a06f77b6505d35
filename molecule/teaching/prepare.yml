---
- name: Prepare
  hosts: cn1
  gather_facts: false
  tasks:
    - name: Put MNIST in a folder on the controller
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", "{{ playbook_dir }}/files/write_mnist.py", "{{ lab_state }}/mnist"]
        creates: "{{ lab_state }}/mnist/t10k-labels-idx1-ubyte"
      delegate_to: localhost
      vars:
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
