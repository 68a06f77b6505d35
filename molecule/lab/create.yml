---
- name: Start the scenario's nodes
  hosts: localhost
  gather_facts: false
  vars:
    lab_nodes: "{{ molecule_yml.platforms | map(attribute='name') | list }}"
    lab_options: "{{ ['--air-gap'] if molecule_yml.platforms | selectattr('air_gap', 'defined') | list else [] }}"
    lab_root: "{{ playbook_dir | dirname | dirname }}"
    lab_folder: "{{ lab_root }}/.lab/{{ lookup('ansible.builtin.env', 'FXSTACK_LAB_ID') | default('0', true) }}"
    lab_inventory: "{{ lookup('ansible.builtin.file', lab_root ~ '/inventories/lab/hosts.yml') | from_yaml }}"
  tasks:
    - name: Replace the lab with fresh nodes
      ansible.builtin.command:
        argv: "{{ [ansible_playbook_python, playbook_dir ~ '/lab', 'up'] + lab_options + lab_nodes }}"
      changed_when: true

    # --limit would leave the other nodes in `groups`, where roles look for their peers.
    - name: Write the lab's inventory with only those nodes
      ansible.builtin.template:
        src: hosts.yml.j2
        dest: "{{ lab_folder }}/hosts.yml"
        mode: "0644"

    - name: Give it the lab's group variables
      ansible.builtin.file:
        src: ../../inventories/lab/group_vars
        dest: "{{ lab_folder }}/group_vars"
        state: link
        follow: false
        force: true
