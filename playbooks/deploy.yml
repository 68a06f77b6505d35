---
- name: Look for damage
  hosts: all
  gather_facts: false
  tasks:
    - name: Examine the installed release
      ansible.builtin.include_role:
        name: fxstack.hpc.release
        tasks_from: examine
      when: fxstack_verify | default('quick') == 'full'

- name: Build, ship, verify and activate a release
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.proxy
    - fxstack.hpc.mirror
    - fxstack.hpc.os_packages
    - fxstack.hpc.python
    - fxstack.hpc.mpi
    - fxstack.hpc.samples # first, so that a missing data set is not found after hours of building
    - fxstack.hpc.venv
    - fxstack.hpc.spack
    - fxstack.hpc.modulefile
    - fxstack.hpc.release
    - fxstack.hpc.training
  tasks:
    - name: Say what is active
      ansible.builtin.import_tasks: tasks/summary.yml
