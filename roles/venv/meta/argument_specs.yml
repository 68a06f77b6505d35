---
argument_specs:
  main:
    short_description: Download the lock, compile Horovod once and install the release
    options:
      fxstack_index_url:
        type: str
        default: ""
        description: The Python package index. Empty means the one that pip uses on the controller.
        no_log: true
      fxstack_compiler:
        type: str
        default: ""
        description: >-
          A site's g++ on the build host. Empty means the default one or a gcc-toolset, whichever is new
          enough.
      fxstack_build_jobs:
        type: int
        default: 0
        description: >-
          Compile jobs at once. 0 means one for each core, and at most one for each 2 GiB of free memory.
