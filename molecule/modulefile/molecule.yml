---
# Lmod on cn1 and Environment Modules on cn2, installed under a private umask.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_prefix: /shared/fx stack
