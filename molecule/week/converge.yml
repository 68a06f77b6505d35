---
- name: Install Lmod on cn1 and Environment Modules on cn2
  hosts: compute
  gather_facts: false
  tasks:
    - name: Install a module system
      ansible.builtin.raw: dnf -qy install {{ 'Lmod' if inventory_hostname == 'cn1' else 'environment-modules' }}
      changed_when: true

- name: Converge
  ansible.builtin.import_playbook: ../../site.yml
