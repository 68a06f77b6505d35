---
- name: Download the locked files to the controller
  fxstack.hpc.step:
    name: venv.download

- name: Compile Horovod once (minutes; log in PREFIX/.fxstack/logs)
  fxstack.hpc.step:
    name: venv.build_horovod

- name: Compile the kernel library once, where it is wanted
  fxstack.hpc.step:
    name: venv.build_kernels

- name: Ship the wheels and install the release
  fxstack.hpc.step:
    name: venv.install
