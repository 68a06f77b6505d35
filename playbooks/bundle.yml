---
- name: Make a bundle for an air gap
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Bundle
      ansible.builtin.import_role:
        name: fxstack.hpc.bundle
        rolespec_validate: false
      tags: [fxstack_bundle]
