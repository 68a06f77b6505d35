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
      - V(verified) starts its programs and runs an allreduce, as the job's user, and records in the
        prefix that this node has passed.
      - V(recorded) writes that record for nodes that cannot.
      - V(offered) lets users load it by its name, and leaves the active release as it is.
      - V(active) points C(PREFIX/ARCH/current) at it.
      - V(reverted) points that link back at the release that it had before this run.
      - V(examined) looks for damage. If there is any, the next plan names a new release.
    type: str
    choices: [installed, verified, recorded, offered, active, reverted, examined]
    required: true
  named:
    description: >-
      In a rollback or a promotion, the release, or empty to leave this host as it is. Unset means the
      planned release.
    type: str
  how:
    description: >-
      The word for this activation in the prefix's history.
    type: str
    default: deployed
    choices: [deployed, promoted, rolled back]
  passed:
    description: >-
      What V(verified) returned as C(passed) on other hosts.
    type: list
    elements: dict
  verify:
    description: >-
      With V(full), compare each file of the release with its checksum.
    type: str
    default: quick
    choices: [quick, full]
  modulefile_link_dir:
    description: Unless it is empty, V(active) tries C(module load fxstack) in the job user's login shell.
    type: str
    default: /etc/modulefiles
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
passed:
  description: This node's name and software, and the release.
  type: dict
  returned: when verified
offered:
  description: The release that users can try.
  type: str
  returned: when offered
release:
  description: The release that is now active.
  type: str
  returned: when another was active
"""
