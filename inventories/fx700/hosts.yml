---
# An FX700 cluster that you reach as root over SSH. Change the names in your own copy.
# docs/variables.md lists every setting.
all:
  vars:
    ansible_user: root  # or your own name, with `ansible_become: true`

    # Shared (NFS, Lustre) or node-local: fxstack finds out which.
    fxstack_prefix: /opt/fxstack
    # An ordinary account on every node. It verifies and trains.
    fxstack_job_user: trainer

    # To build the vendor's stack with fcc (docs/spack.md):
    # fxstack_provider: spack
    # fxstack_stack: tf2.2
    # fxstack_spack_site: fx700
    # fxstack_spack_compiler_dir: /opt/FJSVstclanga/cp-1.0.21.01

    # Both are off until you ask. Preflight says whether you need them.
    # fxstack_mpi_place_keys: true
    # fxstack_mpi_open_firewall: true

    # On a busy cluster, train on drained nodes only.
    # fxstack_train_hosts: [cn01, cn02]

    # CentOS 8's mirrors are retired. Name its vault, or a mounted DVD:
    # fxstack_dnf_repositories:
    #   - file:///media/dvd/BaseOS
    #   - file:///media/dvd/AppStream

    # fxstack_proxy:
    #   url: http://proxy.example.org:3128
    #   user: svc-hpc
    #   password: "{{ vault_proxy_password }}"
    #   no_proxy: [localhost, .example.org]

  children:
    # An x86 login node gets a release of its own, in the same prefix.
    login_nodes:
      hosts:
        login01:
          ansible_host: login01.example.org
    # Training runs on this group.
    compute:
      hosts:
        cn[01:08]:
          ansible_host: "{{ inventory_hostname }}.example.org"
      # Without these, Horovod uses the OS's Open MPI.
      # vars:
      #   fxstack_mpi: fujitsu
      #   fxstack_mpi_root: /opt/FJSVstclanga/cp-1.0.21.01
