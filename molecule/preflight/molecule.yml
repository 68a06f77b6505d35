---
# Healthy bare nodes pass; the tests then plant faults.
platforms:
  - name: cn1
  - name: cn2
