---
- name: Compare every file of the release with its checksum
  fxstack.hpc.step:
    name: maintenance.set_aside_if_damaged
