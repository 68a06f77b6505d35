---
- name: Let the job's other nodes through firewalld
  fxstack.hpc.firewall:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    trust_peers: true
  when: fxstack_mpi_open_firewall | default(false, true) | bool

- name: Give the job's user a key on the launching node
  fxstack.hpc.job_key:
    state: created
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    nodes: "{{ __fxstack_nodes }}"
  register: __fxstack_job_key
  when:
    - fxstack_mpi_place_keys | default(false, true) | bool
    - inventory_hostname == __fxstack_platform.launcher

- name: Accept that key on the other nodes
  fxstack.hpc.job_key:
    state: authorized
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    public_key: "{{ hostvars[__fxstack_platform.launcher]['__fxstack_job_key'].public_key | default('') }}"
  when:
    - fxstack_mpi_place_keys | default(false, true) | bool
    - __fxstack_platform.launcher not in ("", inventory_hostname)
