---
- name: Install the data sets
  fxstack.hpc.step:
    name: training.install_data
