---
# Settings are checked and a bare node is probed, with no change to it.
platforms:
  - name: cn1
