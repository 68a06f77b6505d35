---
- name: Write the modulefile
  fxstack.hpc.step:
    name: files.write_modulefile

- name: Link it where every user's module command looks
  fxstack.hpc.step:
    name: files.link_modulefile
