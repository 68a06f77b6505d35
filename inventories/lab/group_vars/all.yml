---
# The login node builds. /shared is one volume on all nodes; /opt/fxstack would be node-local.
fxstack_prefix: /shared/fxstack
fxstack_job_user: alice
fxstack_mpi_place_keys: true  # the lab's users start with no keys between nodes
