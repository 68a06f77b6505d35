---
- name: Prepare
  hosts: cn1
  gather_facts: false
  tasks:
    - name: Add a repository that no longer answers
      ansible.builtin.raw: >-
        printf '[retired]\nbaseurl=http://127.0.0.1:9/\nskip_if_unavailable=0\n' > /etc/yum.repos.d/retired.repo
        && cp -a /etc/yum.repos.d /etc/dnf/dnf.conf /root/
      changed_when: true
