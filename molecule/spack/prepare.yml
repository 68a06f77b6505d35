---
- name: Prepare
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Pack this machine's Spack
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - "{{ playbook_dir }}/../../tests/spack/pack_spack.py"
          - "{{ molecule_ephemeral_directory }}"
      changed_when: true

    - name: Empty the controller's cache
      ansible.builtin.file:
        path: "{{ molecule_ephemeral_directory }}/inside"
        state: absent

- name: Make the bundle
  ansible.builtin.import_playbook: outside.yml

- name: Close the gap
  hosts: compute
  gather_facts: false
  vars:
    fxstack_bundle: ""
  roles:
    - fxstack.hpc.os_packages  # the bundle has no RPMs
  tasks:
    - name: Take away the route out
      ansible.builtin.raw: ip route flush exact 0.0.0.0/0
      changed_when: true
