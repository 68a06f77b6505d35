---
# No Python 3.11 on the nodes: cn1 compiles it, and cn2, with a node-local prefix, gets the result.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_prefix: /opt/fx stack
        fxstack_stack: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/from-source"
        fxstack_cache_dir: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/cache"
