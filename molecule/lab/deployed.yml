---
# Gives a scenario an active release in /shared/fxstack. It starts from a copy of the one that the scenario
# `default` has deployed, if there is one; the roles then find nothing to install.
- name: Start from an active release
  hosts: all
  gather_facts: false
  pre_tasks:
    - name: Copy the prefix that the scenario default left
      ansible.builtin.raw: >-
        if [ -d /deployed/fxstack ]; then flock --shared /deployed cp -a /deployed/fxstack /shared/; fi
      run_once: true
      changed_when: true
  roles:
    - fxstack.hpc.os_packages
    - fxstack.hpc.venv
    - fxstack.hpc.release
