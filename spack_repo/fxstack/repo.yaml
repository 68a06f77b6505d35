---
repo:
  namespace: fxstack
  api: v2.2
