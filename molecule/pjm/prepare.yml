---
- name: Prepare
  hosts: login
  gather_facts: false
  vars:
    ansible_user: root
  tasks:
    - name: Install the double
      ansible.builtin.script:
        cmd: ../../tests/support/pjm_double.py install /shared/tcs cn1 cn2
        executable: /usr/libexec/platform-python

    - name: Give it to alice, and put it on her PATH
      ansible.builtin.raw: >-
        chown -R alice /shared/tcs && echo 'PATH=$PATH:/shared/tcs/bin' > /etc/profile.d/pjm.sh
      changed_when: true

    - name: Start it on the compute nodes, and stop their sshd
      ansible.builtin.raw: >-
        dnf -qy install python3.11 gcc-toolset-12-gcc-c++ make patch git openmpi-devel
        && systemd-run --uid=alice /shared/tcs/bin/pjmd {{ item }} && systemctl stop sshd
      delegate_to: "{{ item }}"
      loop: [cn1, cn2]
      changed_when: true
