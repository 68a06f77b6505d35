---
- name: Verify the imports, the programs and an allreduce
  fxstack.hpc.step:
    name: release.verify

- name: Time each kind of kernels, on one A64FX node
  fxstack.hpc.step:
    name: kernels.measure
  register: __fxstack_timing

- name: Verify the chosen kernels
  fxstack.hpc.step:
    name: kernels.verify

- name: Stop unless every host is ready
  fxstack.hpc.step:
    name: release.require_all_hosts
  run_once: true

- name: Record the chosen kernels
  fxstack.hpc.step:
    name: kernels.record

- name: Activate
  fxstack.hpc.step:
    name: release.activate

- name: Go back if a host was lost meanwhile
  fxstack.hpc.step:
    name: release.undo

- name: Stop unless every host has activated
  fxstack.hpc.step:
    name: release.require_all_hosts
  run_once: true
