---
# What the stacks' Spack environments share.
repos:
  fxstack: $env/../../spack_repo/fxstack

concretizer:
  reuse: false  # Spack would keep an installed package whose lock or patches have changed
  targets:
    host_compatible: false  # a login node concretizes for A64FX, to make a mirror
  static_analysis: true  # leaves out what an external makes needless, which shortens the solve

packages:
  all:
    providers:
      mpi: [openmpi, fujitsu-mpi]
