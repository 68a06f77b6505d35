---
# The kernel library on x86, where it is built only on demand, with portable vectors.
platforms:
  - name: cn1
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_kernels: fxstack
