---
- name: Train on Fashion-MNIST after a change (about a minute)
  fxstack.hpc.step:
    name: training.train
  register: __fxstack_training

- name: Record the result
  fxstack.hpc.step:
    name: training.record
