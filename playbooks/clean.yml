---
- name: Delete downloads, and keep every release
  hosts: all
  gather_facts: false
  vars:
    fxstack_bundle: ""  # not needed, and its disk may be gone
  roles:
    - fxstack.hpc.survey
  tasks:
    - name: Delete the downloads in the prefix
      fxstack.hpc.step:
        name: maintenance.clean_node

    - name: Delete the downloads on the controller
      fxstack.hpc.step:
        name: maintenance.clean_controller
      run_once: true
