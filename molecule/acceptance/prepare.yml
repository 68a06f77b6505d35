---
- name: Install a release, and no data set
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.os_packages
    - fxstack.hpc.mpi
    - fxstack.hpc.venv

- name: Activate it, by one node for the shared prefix
  hosts: cn1
  gather_facts: false
  roles:
    - fxstack.hpc.release

- name: Slow both nodes alike
  hosts: all
  gather_facts: false
  tasks:
    - name: Give each node 0.35 of a core
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", "{{ playbook_dir }}/tests/quota.py", "{{ inventory_hostname }}", "0.35"]
      environment:
        PYTHONPATH: "{{ playbook_dir }}/../lab"
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      delegate_to: localhost
      changed_when: true
