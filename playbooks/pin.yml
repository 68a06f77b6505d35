---
- name: Choose the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Keep a release from being deleted
  hosts: "{{ __fxstack_hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  vars:
    # Neither is needed here, and the bundle's disk or the package index may be gone.
    fxstack_bundle: ""
    fxstack_extra_packages: []
  tasks:
    - name: Pin
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: pin
        rolespec_validate: false
      tags: [fxstack_release]
