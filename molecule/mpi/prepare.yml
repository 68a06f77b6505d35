---
- name: Prepare
  hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.os_packages
  tasks:
    - name: Start firewalld
      ansible.builtin.raw: >-
        dnf -qy install firewalld && systemctl start firewalld && firewall-cmd --state
      changed_when: true

    - name: Give the job's user a key file without a final newline
      ansible.builtin.raw: >-
        su alice -c 'umask 077 && mkdir -p ~/.ssh && printf "# kept" > ~/.ssh/authorized_keys'
      changed_when: true
