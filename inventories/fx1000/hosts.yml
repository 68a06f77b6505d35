---
# FX1000 compute nodes, for an admin who reaches them over SSH. Copy this folder, then change the names.
# docs/variables.md lists every setting.
all:
  vars:
    ansible_user: root

    # On the shared file system, which needs flock. One node writes it for all.
    fxstack_prefix: /fefs/apps/fxstack
    fxstack_job_user: trainer

    # The vendor's image is left alone; preflight lists any package that it lacks.
    fxstack_install_packages: false

    # Verification runs over SSH, outside PJM, where Fujitsu MPI may refuse to start. So this uses Gloo.
    # If mpirun works outside PJM at your site, take Fujitsu MPI instead:
    #   fxstack_mpi: fujitsu
    #   fxstack_mpi_root: /opt/FJSVxtclanga/tcsds-1.2.34
    fxstack_mpi: none

    # Nodes that the scheduler is not using.
    fxstack_train_hosts: ["cn[001-002]"]

  children:
    compute:
      hosts:
        cn[001:384]:
          ansible_host: "{{ inventory_hostname }}.example.org"
        cn001:
          fxstack_builder: true
          # Needs GCC 11 or later, make, and 2.5 GiB outside FEFS.
          fxstack_build_dir: /var/tmp
