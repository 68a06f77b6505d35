---
- name: Stop if the release has not trained, or a host was lost
  ansible.builtin.fail:
    msg: "{{ __fxstack_unproven_message if __fxstack_unproven | bool else __fxstack_lost_message }}"
  run_once: true
  when: __fxstack_must_stop | bool

- name: Leave out the architecture on which it has not trained
  ansible.builtin.fail:
    msg: "{{ __fxstack_unproven_message }}"
  when: __fxstack_unproven | bool

- name: Activate, or offer the release to try
  fxstack.hpc.release:
    state: "{{ 'active' if __fxstack_activates | bool else 'offered' }}"
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    named: "{{ __fxstack_named | default(omit) }}"
    how: "{{ __fxstack_how | default(omit) }}"
    modulefile_link_dir: "{{ fxstack_modulefile_link_dir | default(omit) }}"
  register: __fxstack_activation
  when: __fxstack_is_inactive | bool

- name: Go back if a host was lost meanwhile
  fxstack.hpc.release:
    state: reverted
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    named: "{{ __fxstack_named | default(omit) }}"
  when: __fxstack_must_stop | bool and __fxstack_activates | bool

- name: Stop unless every host has activated
  ansible.builtin.fail:
    msg: "{{ __fxstack_lost_message }}"
  run_once: true
  when: __fxstack_must_stop | bool
