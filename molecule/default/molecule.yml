---
# The cluster: site.yml takes three bare nodes with a shared prefix to training.
platforms:
  - name: login
  - name: cn1
  - name: cn2
scenario:
  test_sequence: [create, check, converge, idempotence, side_effect, verify, destroy]
