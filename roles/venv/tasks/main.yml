---
- name: Download the locked files to the controller
  fxstack.hpc.step:
    name: venv.download

- name: Compile Horovod once (minutes; log in PREFIX/.fxstack/logs)
  fxstack.hpc.step:
    name: venv.build_horovod

- name: Ship the wheels and install the release
  fxstack.hpc.step:
    name: venv.install
