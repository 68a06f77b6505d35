---
# Described in meta/argument_specs.yml.
fxstack_prefix: ""
fxstack_stack: tf2.20
fxstack_provider: wheel
fxstack_job_user: ""
fxstack_node_name: ""
fxstack_builder: false
fxstack_build_dir: /var/tmp
fxstack_cache_dir: ~/.cache/fxstack
fxstack_allow_partial: false
