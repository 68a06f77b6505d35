---
# No builtin module: a bare EL8 host has only Python 3.6, on which a new ansible-core cannot run them.
- name: Look for the web server
  fxstack.hpc.packages:
    state: checked
    purpose: mirror
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    install: "{{ fxstack_install_packages | default(omit) }}"
    repositories: "{{ fxstack_dnf_repositories | default(omit) }}"
    gpg_keys: "{{ fxstack_dnf_gpg_keys | default(omit) }}"
    allow_changes: "{{ fxstack_dnf_allow_changes | default(omit) }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
  register: __fxstack_server_packages

- name: Install the web server
  fxstack.hpc.packages:
    state: present
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    missing: "{{ __fxstack_server_packages }}"
    repositories: "{{ fxstack_dnf_repositories | default(omit) }}"
    gpg_keys: "{{ fxstack_dnf_gpg_keys | default(omit) }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
  when: __fxstack_server_packages.missing | length > 0

- name: Work out the values for nginx's files
  fxstack.hpc.mirror:
    state: inspected
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    hosts: "{{ groups['all'] }}"
    addresses: "{{ ansible_play_hosts | map('extract', hostvars, '__fxstack_mirror_address') | select('defined') | list }}"
  register: __fxstack_server

- name: Write nginx's files, and start it
  fxstack.hpc.mirror:
    state: serving
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    configuration: >-
      {{ lookup('ansible.builtin.template', fxstack_mirror_nginx_template, template_vars=__fxstack_values) }}
    unit: "{{ lookup('ansible.builtin.template', fxstack_mirror_unit_template, template_vars=__fxstack_values) }}"
  vars:
    __fxstack_values:
      folder: "{{ __fxstack_node.mirror.folder }}"
      port: "{{ __fxstack_node.mirror.port }}"
      nginx: "{{ __fxstack_server.nginx }}"
      clients: "{{ __fxstack_server.clients }}"
      public_datasets: "{{ __fxstack_server.public_datasets }}"

- name: Open the mirror's port in firewalld
  fxstack.hpc.firewall:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    port: "{{ __fxstack_node.mirror.port }}"
