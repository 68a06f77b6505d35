---
# Described in meta/argument_specs.yml.
fxstack_data_source: ""
fxstack_datasets: [fashion-mnist]
