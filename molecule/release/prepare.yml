---
- name: Fill the home
  hosts: all
  gather_facts: false
  tasks:
    - name: Give the user files where fxstack also writes
      ansible.builtin.raw: >-
        su alice -c 'cd && for folder in . $(uname -m)/releases/own modulefiles share;
        do mkdir -p $folder && echo hers > $folder/hers; done'
        && find ~alice | sort > /root/home-before
      changed_when: true

- name: Install release A
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.os_packages
    - fxstack.hpc.venv
    - fxstack.hpc.samples
    - fxstack.hpc.modulefile
