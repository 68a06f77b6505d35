---
# For playbooks/plays/hosts.yml, which defines __fxstack_hosts.
- name: Stop if there is none
  ansible.builtin.fail:
    msg: >-
      No host matches. fxstack touches the groups compute and login_nodes and hosts in no group, or else
      those that fxstack_hosts names. Check that variable, --limit, and that the inventory could be read.
  run_once: true
  when: ansible_play_hosts_all | intersect(__fxstack_hosts) | length == 0

- name: Say which are left alone
  ansible.builtin.debug:
    msg: >-
      Left alone: {{ __fxstack_others[:20] | join(', ') }}{{ ' and more' if __fxstack_others[20:] else '' }}.
      To include a host, name it or its group in fxstack_hosts.
  vars:
    __fxstack_others: "{{ ansible_play_hosts_all | reject('in', __fxstack_hosts) | list }}"
  run_once: true
  when: __fxstack_others | length > 0
