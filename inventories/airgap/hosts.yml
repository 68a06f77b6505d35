---
# A cluster with no route out. Change the names in your own copy, and see docs/airgap.md.
all:
  vars:
    ansible_user: root
    fxstack_job_user: trainer  # an ordinary account on every node
    fxstack_prefix: /opt/fxstack
    # `sh BUNDLE` sets these two itself.
    fxstack_bundle: /media/usb/fxstack-tf2.20-aarch64.tar
    fxstack_stack: tf2.20
    # fxstack_bundle_signers: ~/bundle-maker.pub  # refuse a bundle that this key did not sign
    # fxstack_mpi_place_keys: true  # if the job user cannot yet log in from node to node
    # fxstack_mpi_open_firewall: true
  children:
    login_nodes:
      hosts:
        login.example.org:
          # Optional: serves the bundle to pip, dnf and Spack. With no root, use folder on a shared prefix.
          fxstack_mirror: nginx
    compute:
      hosts:
        cn[01:08].example.org:
