---
# fxstack installed three ways, each deploying to a bare node of its own from an empty folder.
scenario:
  test_sequence: [create, verify, destroy]
