---
# Described in meta/argument_specs.yml.
fxstack_accept_samples: []
fxstack_accept_size: full
fxstack_accept_parameters: {}
fxstack_accept_layouts: []
fxstack_accept_across: false
fxstack_accept_parallel: 512
fxstack_accept_timeout: 3600
fxstack_accept_baseline: ""
fxstack_accept_record: none
fxstack_accept_tolerance: ""
fxstack_accept_require_reference: true
fxstack_accept_reports: ~/fxstack-accept
