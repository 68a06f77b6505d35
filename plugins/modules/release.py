"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: release
short_description: Install, verify or activate a release
description:
  - A release is never changed once it is installed. Activating one is a single rename, which
    fails if another run has moved the link.
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: partial
    details: Nothing is verified. Hosts that share a prefix each report the one install.
  diff_mode:
    description: Shows what changes.
    support: full
extends_documentation_fragment:
  - fxstack.hpc.common.node
  - fxstack.hpc.common.proxy
options:
  state:
    description:
      - V(installed) ships what M(fxstack.hpc.build) made and installs it, once for all hosts
        that share a prefix.
      - V(verified) starts its programs and runs an allreduce, as the job's user.
      - V(active) points C(PREFIX/ARCH/current) at it.
      - V(reverted) points that link back at the release that it had before this run.
      - V(examined) compares each file with its checksum. If one differs, the next plan names
        a new release.
    type: str
    choices: [installed, verified, active, reverted, examined]
    required: true
  rollback_to:
    description: In a rollback, the release to go back to, or empty to leave this host as it is.
      Unset means the planned release.
    type: str
  allow_partial:
    description: Go on without hosts that fail or cannot be reached, leaving them on another release.
    type: bool
    default: false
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
- name: Compare every file of the release with its checksum
  fxstack.hpc.release:
    state: examined
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
"""

RETURN = """
verified:
  description: The result of the allreduce.
  type: dict
  returned: when verified
release:
  description: The release that is now active.
  type: str
  returned: when another was active
"""
