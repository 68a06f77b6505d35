"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: firewall
short_description: Open firewalld for MPI or for the mirror
description:
  - Changes the running and the permanent configuration, with no reload. It does nothing without
    root or without a running firewalld.
  - What it adds is listed in C(/var/lib/fxstack/firewall.json), so that removal takes away only that.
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
  trust_peers:
    description: Add the other compute and training nodes' addresses to the trusted zone.
    type: bool
    default: false
  port:
    description: A TCP port to open in the default zone.
    type: int
"""

EXAMPLES = """
- name: Open the mirror's port in firewalld
  fxstack.hpc.firewall:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    port: "{{ __fxstack_node.mirror.port }}"
"""

RETURN = """
# Only changed, and with --diff the changes.
"""
