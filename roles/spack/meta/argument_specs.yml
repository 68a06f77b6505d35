---
argument_specs:
  main:
    short_description: With the spack provider, build once with Spack and install the release from its cache
    options:
      fxstack_spack_site:
        type: str
        default: gcc
        description: The kind of machine. All but gcc build for A64FX and need the Fujitsu compiler's folder.
        choices:
          - gcc
          - fx700
          - fx1000
          - fugaku
      fxstack_spack_compiler_dir:
        type: str
        default: ""
        description: The folder with bin/fcc, SSL2 and Fujitsu MPI; the vendor's TCSDS_PATH.
      fxstack_spack_compiler_module:
        type: str
        default: ""
        description: A module that Spack loads to use fcc, such as lang/tcsds-1.2.42.
      fxstack_spack_variants:
        type: str
        default: ""
        description: Variants of the fxstack recipe. ~wheel compiles TensorFlow, which tf2.20 takes as a wheel.
      fxstack_spack_root:
        type: str
        default: ""
        description: A Spack of 1.1 or later on the nodes to use. Empty installs the pinned one into the prefix.
      fxstack_spack_packages_root:
        type: str
        default: ""
        description: A clone of spack-packages, v2025.11 or later, on the nodes to use. Empty installs the pinned one.
      fxstack_spack_archives:
        type: dict
        default: {}
        description: >-
          Where the controller gets Spack if not from its publisher: under spack or packages, the url and
          sha256 of a tar file.
        no_log: true
