---
dependencies:
  - role: fxstack.hpc.survey
