---
- name: Give the site a Spack of its own
  hosts: login
  gather_facts: false
  vars:
    ansible_user: root
  tasks:
    - name: Pack this machine's Spack
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - "{{ playbook_dir }}/../../tests/spack/pack_spack.py"
          - "{{ molecule_ephemeral_directory }}"
      delegate_to: localhost
      changed_when: true

    - name: Install what Spack needs on the compute nodes
      ansible.builtin.raw: dnf -qy install tar xz bzip2 file unzip python3.11-devel
      delegate_to: "{{ item }}"
      loop: [cn1, cn2]
      changed_when: true

    - name: Unpack it in the shared folder
      ansible.builtin.shell:
        cmd: >-
          ssh -F {{ (lab_state ~ '/ssh_config') | quote }} cn1 tar -x --no-same-owner -C /shared
          < {{ (molecule_ephemeral_directory ~ '/' ~ item) | quote }}
      delegate_to: localhost
      loop: [spack.tar, packages.tar]
      changed_when: true

- name: Start Slurm
  ansible.builtin.import_playbook: ../slurm/prepare.yml
