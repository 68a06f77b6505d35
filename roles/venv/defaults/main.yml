---
# Described in meta/argument_specs.yml.
fxstack_index_url: ""
fxstack_compiler: ""
fxstack_build_jobs: 0
