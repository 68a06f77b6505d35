---
# spack -e stacks/tf2.22 install. See docs/spack.md.
spack:
  specs:
    - fxstack stack=tf2.22
  include:
    - path: ../site.yaml  # written by stacks/configure
      optional: true
    - ../common.yaml
