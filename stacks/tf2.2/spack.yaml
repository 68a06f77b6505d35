---
# spack -e stacks/tf2.2 install, after stacks/configure. See docs/spack.md.
spack:
  specs:
    - fxstack stack=tf2.2 target=a64fx
  include:
    - path: ../site.yaml  # written by stacks/configure
      optional: true
    - ../common.yaml
