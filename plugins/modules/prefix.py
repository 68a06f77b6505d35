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
      - V(pruned) deletes old releases, but never the active one or the one before it.
      - V(clean) deletes downloads, and keeps every release.
      - V(outdated) makes the next deployment compile everything again.
      - V(elected) chooses one of the hosts that share the prefix to remove it.
      - V(absent) removes the prefix, the modulefile's link, and the mirror's service and repository
        file.
    type: str
    choices: [pruned, clean, outdated, elected, absent]
    required: true
  min_age_days:
    description: Keep releases that were active or installed within this many days. Make it longer
      than your longest job.
    type: float
    default: 14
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
pruned:
  description: The deleted releases.
  type: list
  returned: when pruned
freed_bytes:
  description: The size of the deleted files.
  type: int
  returned: when clean
elected:
  description: Whether this host removes the prefix.
  type: bool
  returned: when elected
removed:
  description: The deleted paths.
  type: list
  returned: when absent
"""
