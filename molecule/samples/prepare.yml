---
- name: Prepare
  hosts: all
  gather_facts: false
  tasks:
    - name: Set a private umask
      ansible.builtin.raw: >-
        sed -i '1i umask 077' ~/.bashrc || echo umask 077 > ~/.bashrc
      changed_when: true

- name: Install a release for the samples to run in, apart from the role's prefix
  hosts: all
  gather_facts: false
  vars:
    ansible_user: root
    fxstack_prefix: /opt/trainer
  roles:
    - fxstack.hpc.os_packages
    - fxstack.hpc.venv
    - fxstack.hpc.release
