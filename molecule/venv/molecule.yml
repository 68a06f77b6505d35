---
# Node-local prefixes with a space in the path: cn1 compiles, cn2 gets the wheels.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_prefix: /opt/fx stack
