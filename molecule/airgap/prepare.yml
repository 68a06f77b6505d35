---
- name: Make the bundle, outside
  ansible.builtin.import_playbook: ../../playbooks/bundle.yml

- name: Carry it in
  hosts: localhost
  gather_facts: false
  vars:
    lab_folder: "{{ fxstack_bundle | dirname }}"
  tasks:
    # The copy module would need a newer Python on the node.
    - name: Copy the bundle, and the admin's key and inventory
      ansible.builtin.command:
        argv:
          - scp
          - -pF
          - "{{ lab_folder }}/ssh_config"
          - "{{ fxstack_bundle }}"
          - "{{ lab_folder }}/id_ed25519"
          - "{{ lab_folder }}/id_ed25519.pub"
          - "{{ playbook_dir }}/files/hosts.yml"
          - "login:"
      changed_when: true

    - name: Leave no copy outside
      ansible.builtin.file:
        path: "{{ fxstack_bundle }}"
        state: absent
