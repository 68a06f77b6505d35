"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: job_key
short_description: Let the job's user SSH from the launching node to the others
description:
  - Works as that user, in that user's C(~/.ssh), and only appends to the files there.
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
      - V(created) makes C(fxstack_ed25519) on the launching node, and adds the other nodes' host
        keys to C(known_hosts).
      - V(authorized) adds the public key to C(authorized_keys) on another node.
    type: str
    choices: [created, authorized]
    required: true
  nodes:
    description: What M(fxstack.hpc.node_facts) returned for each host that is still in the play.
    type: list
    elements: dict
  public_key:
    description: What V(created) returned.
    type: str
    default: ''
"""

EXAMPLES = """
- name: Give the job's user a key on the launching node
  fxstack.hpc.job_key:
    state: created
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    nodes: "{{ __fxstack_nodes }}"
  register: __fxstack_job_key
"""

RETURN = """
public_key:
  description: The key. It is empty in check mode if there is none yet.
  type: str
  returned: when created
"""
