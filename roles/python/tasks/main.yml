---
- name: Compile Python if the OS has none (minutes; log in PREFIX/.fxstack/logs)
  fxstack.hpc.step:
    name: python.build

- name: Install the compiled Python
  fxstack.hpc.step:
    name: python.install
