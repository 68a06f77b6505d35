---
# Data sets, by an ordinary user with a private umask; and the teaching samples on them, at small size.
platforms:
  - name: cn1
provisioner:
  inventory:
    host_vars:
      cn1:
        ansible_user: alice
        fxstack_prefix: /shared/alice
