---
__fxstack_switches: >-
  {{ __fxstack_rollback_to is defined or __fxstack_platform.pending
     or __fxstack_platform.release != __fxstack_node.facts.install.current }}
__fxstack_must_stop: >-
  {{ ansible_play_hosts | length < ansible_play_hosts_all | length
     and not fxstack_allow_partial | default(false, true) | bool }}
__fxstack_lost_message: >-
  {{ __fxstack_lost_hosts | join(',') }} failed or cannot be reached, so the other hosts keep the release that
  they had. Correct that and run again, or set fxstack_allow_partial: true.
