---
# Settings are checked and a bare node's facts are gathered, with no change to it.
platforms:
  - name: cn1
