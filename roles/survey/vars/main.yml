---
# The tasks of this role register these two. Only a run that starts after them sees these values.
__fxstack_node: "{{ undef(hint=__fxstack_started_late) }}"
__fxstack_plan: "{{ undef(hint=__fxstack_started_late) }}"
__fxstack_started_late: >-
  fxstack cannot run with --start-at-task, since its tasks need the results of earlier ones.
  Run it from the start, which repeats no finished work, or choose roles with --tags.

__fxstack_platform: "{{ __fxstack_plan.platforms[__fxstack_node.facts.arch] }}"
__fxstack_nodes: "{{ ansible_play_hosts | map('extract', hostvars, '__fxstack_node') | list }}"
__fxstack_lost_hosts: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) | sort }}"
