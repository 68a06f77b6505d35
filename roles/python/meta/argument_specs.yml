---
argument_specs:
  main:
    short_description: Provide the stack's Python, from source where the OS has none
    options:
      fxstack_python:
        type: str
        default: ""
        description: >-
          A Python of the stack's version to adopt, at the same path on all nodes of an architecture.
