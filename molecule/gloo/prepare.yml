---
- name: Prepare
  hosts: all
  gather_facts: false
  vars:
    ansible_user: root
  tasks:
    - name: Install, as the admin, a toolchain but no MPI
      ansible.builtin.raw: dnf -qy install python3.11 gcc-toolset-12-gcc-c++ make patch
      changed_when: true
