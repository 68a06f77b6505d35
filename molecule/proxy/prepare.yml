---
- name: Prepare
  hosts: all
  gather_facts: false
  tasks:
    - name: Install the proxy and the tools that must reach it
      ansible.builtin.raw: >-
        dnf -qy install tinyproxy curl git python3.11 && (command -v openssl || dnf -qy install openssl)
      changed_when: true

    - name: Start the proxy and the site
      ansible.builtin.script: files/start-site.sh
      register: __fxstack_site
      changed_when: true

    - name: Give the controller the site's CA
      ansible.builtin.copy:
        content: "{{ __fxstack_site.stdout }}"
        dest: "{{ fxstack_proxy.ca_file }}"
        mode: "0644"
      delegate_to: localhost
      vars:
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
