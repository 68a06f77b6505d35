---
- name: Build with Spack once (minutes to hours; logs in PREFIX/.fxstack/logs)
  fxstack.hpc.step:
    name: spack.build

- name: Install the release from the binary cache
  fxstack.hpc.step:
    name: spack.install
