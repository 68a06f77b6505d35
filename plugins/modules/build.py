"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: build
short_description: Download and compile what a release needs, on the build host
description:
  - The results go to the controller's cache, from which M(fxstack.hpc.release) installs them.
    What the cache or the bundle has is not compiled again.
  - A compile shows its progress, and has a log in C(PREFIX/.fxstack/logs).
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: partial
    details: On a node that still lacks its toolchain, check mode cannot tell whether the cache
      has the build.
  diff_mode:
    description: Shows what changes.
    support: none
extends_documentation_fragment:
  - fxstack.hpc.common.node
  - fxstack.hpc.common.proxy
options:
  state:
    description:
      - V(downloaded) fetches the locked files to the controller, and checks their hashes.
      - V(horovod) compiles Horovod against the locked TensorFlow and the site's MPI.
      - V(kernels) compiles the kernel library, where it is wanted.
      - V(spack) builds the whole stack with Spack, and signs its packages.
    type: str
    choices: [downloaded, horovod, kernels, spack]
    required: true
  jobs:
    description: Compile jobs at once. 0 means one for each core, and at most one for each 2 GiB
      of free memory.
    type: int
    default: 0
  index_url:
    description: The Python package index. Empty means the one that pip uses on the controller.
    type: str
    default: ''
  spack_archives:
    description: 'Where the controller gets Spack if not from its publisher: under spack or packages,
      the url and sha256 of a tar file.'
    type: dict
    default: {}
"""

EXAMPLES = """
- name: Build with Spack once (minutes to hours; logs in PREFIX/.fxstack/logs)
  fxstack.hpc.build:
    state: spack
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    spack_archives: "{{ fxstack_spack_archives }}"
"""

RETURN = """
# Only changed, and with --diff the changes.
"""
