"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: proxy
short_description: Keep the proxy's settings on a node for download tools
description:
  - Writes C(PREFIX/.fxstack/proxy), which only the installing user can read, or deletes it if
    no proxy is set. A diff never shows the password.
  - With O(clients), also sets up the node's own dnf and pip. Only root can read the password.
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
  - fxstack.hpc.common.proxy
options:
  wrapper:
    description: The text of the script C(with-proxy).
    type: str
    required: true
  clients:
    description: The node's own programs to leave set up for the proxy and its CA. For one that is
      not listed, that is undone. Needs root.
    type: list
    elements: str
    choices: [dnf, pip]
    default: []
"""

EXAMPLES = """
- name: Keep the proxy settings for download tools
  fxstack.hpc.proxy:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    proxy: "{{ fxstack_proxy }}"
    wrapper: "{{ lookup('ansible.builtin.file', 'with-proxy') }}"
"""

RETURN = """
# Only changed, and with --diff the changes.
"""
