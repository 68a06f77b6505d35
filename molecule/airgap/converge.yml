---
- name: Converge
  hosts: login
  gather_facts: false
  tasks:
    - name: Run the one command
      ansible.builtin.raw: sh bundle.tar -i hosts.yml > last.log 2>&1 && tail -n 4 last.log || ! tail -n 60 last.log
      register: airgap_run
      changed_when: airgap_run.stdout is search('changed=[1-9]')
