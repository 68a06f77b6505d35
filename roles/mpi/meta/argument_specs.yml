---
argument_specs:
  main:
    short_description: Choose the site's MPI and, if asked, set up the firewall and SSH keys between nodes
    options:
      fxstack_mpi:
        type: str
        default: auto
        description: Which MPI Horovod is built with. auto falls back to Gloo alone; none asks for that.
        choices:
          - auto
          - openmpi
          - fujitsu
          - none
      fxstack_mpi_root:
        type: str
        default: ""
        description: >-
          The MPI's folder, with bin/mpirun. For Fujitsu MPI it is the compiler's folder, the vendor's
          TCSDS_PATH.
      fxstack_mpi_open_firewall:
        type: bool
        default: false
        description: >-
          Add the addresses of compute and training nodes to each other's trusted firewalld zone.
      fxstack_mpi_place_keys:
        type: bool
        default: false
        description: >-
          Give the job's user an SSH key from the first training node to the compute nodes, and their
          host keys.
