---
# Described in meta/argument_specs.yml.
fxstack_train: true
fxstack_train_hosts: []
fxstack_train_executor: ssh
fxstack_train_dir: "~"
fxstack_train_nodes: 2
fxstack_train_ranks_per_node: 0
fxstack_train_steps: 800
fxstack_train_min_accuracy: 0.85
fxstack_train_allow_tcp: false
fxstack_train_timeout: 1800
