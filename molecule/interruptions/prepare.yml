---
- name: Prepare
  hosts: all
  gather_facts: false
  tasks:
    - name: Put dnf's cache on the small disk too
      ansible.builtin.raw: mkdir /small/dnf && rm -rf /var/cache/dnf && ln -s /small/dnf /var/cache/dnf
      changed_when: true
