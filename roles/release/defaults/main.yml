---
# Described in meta/argument_specs.yml.
fxstack_activate: true
fxstack_kernels: auto
fxstack_verify: quick
fxstack_rollback_to: []
fxstack_promote_to: []
fxstack_pin_release: []
fxstack_pin_note: ""
fxstack_ignore_holds: []
fxstack_prune_min_age_days: 14
