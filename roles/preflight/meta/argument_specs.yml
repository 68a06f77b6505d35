---
argument_specs:
  main:
    short_description: Check every host and report all findings before anything changes
    options: {}
