---
- name: Show each node's active release, and any drift
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.survey
  tasks:
    - name: Look at the active release
      fxstack.hpc.step:
        name: status.describe
      register: __fxstack_state

    - name: Compare the nodes with each other and with the inventory
      fxstack.hpc.step:
        name: status.compose
      run_once: true
      register: __fxstack_status

    - name: Status
      ansible.builtin.debug:
        msg: "{{ __fxstack_status.text }}"
      run_once: true
