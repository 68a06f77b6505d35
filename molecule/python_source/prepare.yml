---
- name: Prepare
  hosts: cn1
  gather_facts: false
  tasks:
    - name: Install what the build needs
      ansible.builtin.raw: >-
        dnf -qy install gcc-toolset-12-gcc-c++ make
        openssl-devel zlib-devel libffi-devel bzip2-devel xz-devel sqlite-devel
      changed_when: true

    - name: Write a stack whose Python source is the one in Debian's source package
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/files/write-stack.sh", "{{ fxstack_stack }}", "{{ fxstack_cache_dir }}"]
      changed_when: true
      delegate_to: localhost
      vars:
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
