---
# Described in meta/argument_specs.yml.
fxstack_proxy: {}
