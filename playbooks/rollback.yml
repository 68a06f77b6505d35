---
- name: Choose the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Go back to an earlier release
  hosts: "{{ __fxstack_hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/hosts.yml]
  vars:
    # Neither is needed here, and the bundle's disk or the package index may be gone.
    fxstack_bundle: ""
    fxstack_extra_packages: []
  tasks:
    - name: Choose the release
      ansible.builtin.import_role:
        name: fxstack.hpc.release
        tasks_from: choose_earlier
        rolespec_validate: false
      tags: [fxstack_release, fxstack_training]

    - name: Roll back
      ansible.builtin.import_tasks: tasks/switch.yml
      vars:
        __fxstack_named: "{{ __fxstack_choice.releases[__fxstack_node.facts.arch] | default('') }}"
        __fxstack_how: rolled back
