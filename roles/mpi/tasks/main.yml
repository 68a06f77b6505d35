---
- name: Let the job's other nodes through firewalld
  fxstack.hpc.step:
    name: access.open_firewall
  when: fxstack_mpi_open_firewall | bool

- name: Give the job's user a key on the launching node
  fxstack.hpc.step:
    name: access.create_key
  register: __fxstack_job_key
  when: fxstack_mpi_place_keys | bool

- name: Accept that key on the other nodes
  fxstack.hpc.step:
    name: access.authorize_key
  when: fxstack_mpi_place_keys | bool
