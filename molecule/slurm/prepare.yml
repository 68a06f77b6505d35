---
- name: Prepare
  hosts: login
  gather_facts: false
  vars:
    ansible_user: root
  tasks:
    - name: Start Slurm, and stop sshd on the compute nodes
      ansible.builtin.script: files/start-slurm.sh
      delegate_to: "{{ item }}"
      loop: [login, cn1, cn2]
