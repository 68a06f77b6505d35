"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: modulefile
short_description: Write the prefix's modules, and link them for all users
description:
  - Writes C(PREFIX/modulefiles/fxstack), a folder with a module for each release that users may load.
  - If the job user's C(MODULEPATH) lacks O(link_dir), it adds a folder with the link to that variable, by
    C(/etc/profile.d/zz-fxstack.sh) and C(.csh).
  - A file or link that fxstack did not write is never replaced.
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
  content:
    description: The modulefile's text.
    type: str
    required: true
  modulerc:
    description: >-
      The text of the folder's C(.modulerc), which names the default and each stack's release.
    type: str
    required: true
  link_dir:
    description: A folder on every user's MODULEPATH, where root links the modulefile. Empty means
      no link.
    type: str
    default: /etc/modulefiles
"""

EXAMPLES = """
- name: Write the modulefile, and link it where every user's module command looks
  fxstack.hpc.modulefile:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    content: "{{ lookup('ansible.builtin.file', 'my-modulefile') }}"
    modulerc: "{{ lookup('ansible.builtin.file', 'my-modulerc') }}"
    link_dir: "{{ fxstack_modulefile_link_dir }}"
"""

RETURN = """
# Only changed, and with --diff the changes.
"""
