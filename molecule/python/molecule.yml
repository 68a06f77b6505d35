---
# The OS's Python or an adopted one. molecule/python_source builds it.
platforms:
  - name: cn1
