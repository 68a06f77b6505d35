"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: prefix
short_description: Prune, clean or remove a prefix
description:
  - Deletes only what the prefix's ledger says that fxstack wrote.
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: full
  diff_mode:
    description: Shows what changes.
    support: full
extends_documentation_fragment:
  - fxstack.hpc.common.node
options:
  state:
    description:
      - V(pruned) deletes old releases, but never the active one, the rollback target or one that is held.
      - V(clean) deletes downloads, and keeps every release.
      - V(outdated) makes the next deployment compile everything again.
      - V(elected) chooses one of the hosts that share the prefix to remove it.
      - V(absent) removes the node's link to the modules, the mirror's service and repository file,
        the firewall's rules and the SSH key.
        It deletes the prefix unless another host uses it or a release is held.
      - V(reported) runs once, and says what was deleted and kept.
    type: str
    choices: [pruned, clean, outdated, elected, absent, reported]
    required: true
  min_age_days:
    description: Keep releases that were active or installed within this many days.
    type: float
    default: 14
  held:
    description: >-
      What M(fxstack.hpc.hold) returned on merging.
    type: dict
  ignore_holds:
    description: >-
      Releases to delete though a job, a venv or a pin holds them.
    type: list
    elements: str
    default: []
  lost_hosts:
    description: >-
      The play's hosts that have failed or cannot be reached.
    type: list
    elements: str
    default: []
  results:
    description: >-
      Each host's result of V(pruned) or V(absent).
    type: list
    elements: dict
  controller:
    description: Clean the controller's cache in place of the node's.
    type: bool
    default: false
  elected:
    description: What V(elected) returned.
    type: bool
  modulefile_link_dir:
    description: A folder on every user's MODULEPATH, where root links the modulefile. Empty means
      no link.
    type: str
    default: /etc/modulefiles
"""

EXAMPLES = """
- name: Delete the downloads in the prefix
  fxstack.hpc.prefix:
    state: clean
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
"""

RETURN = """
deleted:
  description: The deleted releases, or paths.
  type: list
  returned: when pruned or absent
kept:
  description: What stays, and why.
  type: list
  returned: when pruned or absent
freed_bytes:
  description: The size of the deleted files.
  type: int
  returned: when clean
elected:
  description: Whether this host removes the prefix.
  type: bool
  returned: when elected
text:
  description: The report.
  type: str
  returned: when reported
"""
