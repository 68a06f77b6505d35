---
- name: Look for missing OS packages, and ask dnf what they would change
  fxstack.hpc.packages:
    state: checked
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    install: "{{ fxstack_install_packages }}"
    repositories: "{{ fxstack_dnf_repositories }}"
    gpg_keys: "{{ fxstack_dnf_gpg_keys }}"
    allow_changes: "{{ fxstack_dnf_allow_changes }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
  register: __fxstack_packages

- name: Install the missing packages with dnf
  fxstack.hpc.packages:
    state: present
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    missing: "{{ __fxstack_packages }}"
    repositories: "{{ fxstack_dnf_repositories }}"
    gpg_keys: "{{ fxstack_dnf_gpg_keys }}"
    mirror_url: "{{ fxstack_mirror_url | default(omit) }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
  when:
    - __fxstack_installs_packages | bool
    - __fxstack_node.facts.os.family == "el" or ansible_check_mode

# A bare node may have no Python on which the apt module runs, so check mode does without it.
- name: Install the missing packages with apt
  ansible.builtin.include_tasks: apt.yml
  when:
    - __fxstack_installs_packages | bool
    - __fxstack_node.facts.os.family == "debian" and not ansible_check_mode

- name: Gather the changed nodes' facts, and plan again
  ansible.builtin.import_tasks: ../../survey/tasks/gather.yml
  vars:
    __fxstack_node_is_unchanged: "{{ ansible_check_mode or not __fxstack_installs_packages | bool }}"
