---
- name: Prepare the nodes
  hosts: all
  gather_facts: false
  tasks:
    - name: Install a module system
      ansible.builtin.raw: >-
        dnf -qy install {{ 'Lmod' if inventory_hostname == 'cn1' else 'environment-modules' }}
      changed_when: true

    - name: Give root a private umask
      ansible.builtin.raw: >-
        sed -i '1i umask 077' /root/.bashrc || echo umask 077 > /root/.bashrc
      changed_when: true

- name: Prepare a release
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.os_packages
    - fxstack.hpc.venv
    - fxstack.hpc.release
