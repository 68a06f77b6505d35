---
- name: Start from an active release
  ansible.builtin.import_playbook: ../lab/deployed.yml

- name: Slow both nodes alike
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.mpi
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
