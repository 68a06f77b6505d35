---
# The vendor manual's stack by the wheel provider, on a Python 3.8 that the site brought. x86_64 only.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_stack: tf2.2
        fxstack_datasets: [fashion-mnist, ding-de-en, bert-vocab]
        fxstack_python: /shared/python3.8/bin/python3.8
