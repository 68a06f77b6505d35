---
__fxstack_activates: "{{ __fxstack_named is defined or fxstack_activate is none or fxstack_activate | bool }}"
__fxstack_is_inactive: >-
  {{ __fxstack_named is defined or __fxstack_platform.pending
     or __fxstack_platform.release != __fxstack_node.facts.install.current }}
__fxstack_verifies: >-
  {{ __fxstack_platform.pending or __fxstack_platform.release not in __fxstack_node.verified
     or (__fxstack_is_inactive | bool and __fxstack_activates | bool) }}
__fxstack_passed_read_only: >-
  {{ __fxstack_platform.read_only | map('extract', hostvars, ['__fxstack_verification', 'passed'])
     | select('defined') | list }}
# The launching node fails if the training job does.
__fxstack_unproven: >-
  {{ __fxstack_training is defined and __fxstack_platform.launcher in __fxstack_lost_hosts
     and (fxstack_train is none or fxstack_train | bool) }}
__fxstack_unproven_message: The training proof has not passed, so the hosts keep the release that they had.
__fxstack_must_stop: >-
  {{ ansible_play_hosts | length < ansible_play_hosts_all | length
     and not fxstack_allow_partial | default(false, true) | bool }}
__fxstack_lost_message: >-
  {{ __fxstack_lost_hosts | join(',') }} failed or cannot be reached, so the other hosts keep the release that
  they had. Correct that and run again, or set fxstack_allow_partial: true.
