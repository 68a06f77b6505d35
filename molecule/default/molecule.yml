---
# The cluster: site.yml takes three bare nodes with a shared prefix to training.
platforms:
  - name: login
  - name: cn1
  - name: cn2
