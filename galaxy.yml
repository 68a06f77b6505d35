---
namespace: fxstack
name: hpc
version: 0.1.0
readme: README.md
authors:
  - The fxstack maintainers
description: TensorFlow and Horovod for Fujitsu A64FX clusters
license_file: LICENSE
tags: [linux, infrastructure, hpc, tensorflow]
build_ignore:
  - ".*"
  - "*.egg-info"
  - "*.tar"
  - "*.tar.gz"
  - "*/.*"
  - "*/spack.lock"
  - "*~"
  - Makefile
  - benchmarks
  - build
  - collections
  - dist
  - inventories  # a site's own may hold passwords
  - molecule
  - pyproject.toml
  - setup.py
  - stacks/site.yaml
  - tests
