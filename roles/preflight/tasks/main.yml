---
- name: Look for missing OS packages, and ask dnf what they would change
  fxstack.hpc.packages:
    state: checked
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    install: "{{ fxstack_install_packages | default(omit) }}"
    repositories: "{{ fxstack_dnf_repositories | default(omit) }}"
    gpg_keys: "{{ fxstack_dnf_gpg_keys | default(omit) }}"
    allow_changes: "{{ fxstack_dnf_allow_changes | default(omit) }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
  register: __fxstack_packages

- name: Check the node, and whether it reaches the others
  fxstack.hpc.preflight:
    state: checked
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    packages: "{{ __fxstack_packages }}"
    open_firewall: "{{ fxstack_mpi_open_firewall | default(omit) }}"
    place_keys: "{{ fxstack_mpi_place_keys | default(omit) }}"
    train: "{{ fxstack_train | default(omit) }}"
    train_executor: "{{ fxstack_train_executor | default(omit) }}"
    datasets: "{{ fxstack_datasets | default(omit) }}"
    data_source: "{{ fxstack_data_source | default(omit) }}"
    modulefile_link_dir: "{{ fxstack_modulefile_link_dir | default(omit) }}"
  register: __fxstack_findings

- name: Stop if any host is unsafe
  fxstack.hpc.preflight:
    state: reported
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    results: "{{ ansible_play_hosts | map('extract', hostvars, '__fxstack_findings') | select('defined') | list }}"
    lost_hosts: "{{ __fxstack_lost_hosts }}"
    allow_partial: "{{ fxstack_allow_partial }}"
  run_once: true
  register: __fxstack_preflight

- name: Show what is unusual
  ansible.builtin.debug:
    msg: "{{ __fxstack_preflight.report }}"
  run_once: true
  when: __fxstack_preflight.report | length > 0
