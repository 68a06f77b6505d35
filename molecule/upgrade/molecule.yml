---
# What an admin did with the released fxstack goes on working with this one. The tests do all the work.
platforms:
  - name: cn1
scenario:
  test_sequence: [create, converge, verify, destroy]
