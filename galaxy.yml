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
  - collections
  - molecule
  - tests
