---
# Described in meta/argument_specs.yml.
fxstack_kernels: auto
fxstack_verify: quick
fxstack_rollback_to: []
fxstack_prune_min_age_days: 14
