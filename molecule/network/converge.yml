---
- name: Start from an active release
  ansible.builtin.import_playbook: ../lab/deployed.yml

- name: Converge
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.mpi
