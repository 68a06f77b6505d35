---
- name: Prepare
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Pack this machine's Spack
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - "{{ playbook_dir }}/../../spack_tests/pack_spack.py"
          - "{{ molecule_ephemeral_directory }}"
      changed_when: true

    - name: Empty the controller's cache
      ansible.builtin.file:
        path: "{{ molecule_ephemeral_directory }}/cache"
        state: absent
