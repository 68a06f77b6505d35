---
# Described in meta/argument_specs.yml.
fxstack_mpi: auto
fxstack_mpi_root: ""
fxstack_mpi_open_firewall: false
fxstack_mpi_place_keys: false
