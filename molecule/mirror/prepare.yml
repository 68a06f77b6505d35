---
- name: Make the bundle
  ansible.builtin.import_playbook: ../../playbooks/bundle.yml

- name: Prepare
  hosts: login
  gather_facts: false
  tasks:
    - name: Lay the bundle's RPMs out, and delete them again after firewalld is in
      ansible.builtin.import_role:
        name: fxstack.hpc.mirror
      vars:
        fxstack_mirror: folder
        fxstack_prefix: /var/tmp/first

    - name: Start firewalld
      ansible.builtin.raw: >-
        dnf -qy --repo fxstack-mirror install firewalld && systemctl start firewalld && firewall-cmd --state
        && rm -r /var/tmp/first /etc/yum.repos.d/fxstack-mirror.repo
      changed_when: true

- name: Record the site's own repository files
  hosts: all
  gather_facts: false
  tasks:
    - name: Hash them
      ansible.builtin.raw: sha256sum /etc/yum.repos.d/* /etc/dnf/dnf.conf > /root/site.sha256
      changed_when: true
