---
# The hosts that the playbooks touch. A play's `hosts` sees no inventory variable, so this looks fxstack_hosts up.
__fxstack_host_setting: >-
  {{ hostvars[groups['all'][0]]['fxstack_hosts'] | default(fxstack_hosts) | default([], true) if groups['all'] else [] }}
__fxstack_host_pattern: >-
  {{ [__fxstack_host_setting] | flatten | join(',') }}
__fxstack_usual_hosts: >-
  {{ groups['compute'] | default([]) + groups['login_nodes'] | default([]) + groups['ungrouped'] | default([]) }}
__fxstack_hosts: >-
  {{ groups['all'] | select('in', query('ansible.builtin.inventory_hostnames', __fxstack_host_pattern)
                                  if __fxstack_host_pattern else __fxstack_usual_hosts) | list }}
