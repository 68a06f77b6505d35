---
- name: Look for missing OS packages
  fxstack.hpc.step:
    name: packages.survey
  register: __fxstack_packages

- name: Install the missing packages
  ansible.builtin.include_tasks: install.yml
  when:
    - __fxstack_packages.can_install
    - __fxstack_packages.missing | length > 0
    - not ansible_check_mode

# A bare node may have no Python that this ansible-core's modules run on, so check mode uses none.
- name: Show what would be installed
  ansible.builtin.debug:
    msg: "{{ __fxstack_packages.missing | join(' ') }}"
  changed_when: true
  when:
    - __fxstack_packages.can_install
    - __fxstack_packages.missing | length > 0
    - ansible_check_mode

- name: Survey the changed nodes again
  ansible.builtin.import_role:
    name: fxstack.hpc.survey
  vars:
    __fxstack_unchanged: >-
      {{ (not __fxstack_packages.can_install or __fxstack_packages.missing | length == 0)
         and __fxstack_mirror | default({}) is not changed }}
