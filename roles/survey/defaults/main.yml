---
# Described in meta/argument_specs.yml.
fxstack_hosts: []
fxstack_prefix: ""
fxstack_stack: tf2.20
fxstack_extra_packages: []
fxstack_extra_locks: ""
fxstack_provider: wheel
fxstack_job_user: ""
fxstack_node_name: ""
fxstack_builder: false
fxstack_build_dir: /var/tmp
fxstack_cache_dir: ~/.cache/fxstack
fxstack_bundle: ""
fxstack_bundle_signers: ""
fxstack_allow_partial: false
fxstack_whole_prefix: false
fxstack_forget_hosts: []
fxstack_executor: ssh
fxstack_scheduler_queue: ""
fxstack_scheduler_account: ""
fxstack_scheduler_time_limit: "4:00:00"
fxstack_scheduler_options: []
fxstack_scheduler_max_jobs: 10
