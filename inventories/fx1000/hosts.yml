---
# FX1000 or Fugaku, for an ordinary user on a login node: no root, and no SSH to compute nodes.
# Change the names in your own copy. docs/schedulers.md explains it, and also gives the inventory
# for an admin who has SSH; docs/variables.md lists every setting.
all:
  hosts:
    login:
      # To run the playbook from your own computer, give ansible_host and ansible_user instead.
      ansible_connection: local

  vars:
    fxstack_executor: pjm
    fxstack_scheduler_queue: small  # the resource group
    fxstack_scheduler_account: hp000000  # the project group
    fxstack_scheduler_time_limit: "4:00:00"
    # On Fugaku, name the volumes that jobs use:
    #   fxstack_scheduler_options: [-x, PJM_LLIO_GFSCACHE=/vol0004]

    # Compute nodes must see it under the same path, with flock. Jobs are submitted from it, so on Fugaku
    # it belongs in a data area.
    fxstack_prefix: /fefs/data/hp000000/fxstack

    # Paths from here on are the compute nodes'.
    fxstack_mpi: fujitsu
    # fxstack takes the mpifcc on a job's PATH, which on Fugaku is that of the default module. Sites retire old
    # versions, so name one only if jobs have none:
    #   fxstack_mpi_root: /opt/FJSVxtclanga/tcsds-1.2.42
    # Needs 2.5 GiB. This is each job's own folder on Fugaku, and counts as its memory.
    fxstack_build_dir: /worktmp
    # If they have no GCC 11 or later, or no Python 3.11, in the usual places:
    #   fxstack_compiler: /fefs/apps/gcc-12/bin/g++
    #   fxstack_python: /fefs/apps/python-3.11/bin/python3.11

    fxstack_train_nodes: 2
