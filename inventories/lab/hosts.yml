---
# The container lab: start it with `molecule/lab/lab up` (see docs/lab.md).
# Only connection settings are here; what to deploy is in group_vars/.
all:
  vars:
    # Each node's sshd is published on the controller. FXSTACK_LAB_ID picks one of several labs.
    lab_id: "{{ lookup('ansible.builtin.env', 'FXSTACK_LAB_ID') | default('0', true) }}"
    lab_first_port: "{{ 22220 + 10 * lab_id | int }}"
    lab_state: "{{ inventory_dir | dirname | dirname }}/.lab/{{ lab_id }}"
    ansible_connection: ssh
    ansible_host: 127.0.0.1
    ansible_user: root
    # `lab up` writes this file. It names the login key, the nodes' host keys and the control sockets.
    ansible_ssh_common_args: >-
      -F {{ (lab_state ~ '/ssh_config') | quote }}
      -o ControlPath=~/.ansible/cp/fxstack-lab-%p-%r
    ansible_ssh_host_key_checking: true
  children:
    # Where users log in and launch jobs.
    login_nodes:
      hosts:
        login:
          ansible_port: "{{ lab_first_port | int }}"
    # Where the ranks run.
    compute:
      hosts:
        cn1:
          ansible_port: "{{ lab_first_port | int + 1 }}"
        cn2:
          ansible_port: "{{ lab_first_port | int + 2 }}"
