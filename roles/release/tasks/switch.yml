---
- name: Verify the imports and an allreduce
  fxstack.hpc.step:
    name: release.verify

- name: Stop unless every host is ready
  fxstack.hpc.step:
    name: release.require_all_hosts
  run_once: true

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
