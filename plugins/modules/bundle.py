"""The page and the argument spec of the action of the same name."""

DOCUMENTATION = """
module: bundle
short_description: Write a bundle for an air gap
description:
  - Runs on the controller. It downloads all that a deployment needs, writes one file and verifies
    it. See docs/airgap.md.
author: The fxstack maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: partial
    details: It reports the size.
  diff_mode:
    description: Shows what changes.
    support: none
extends_documentation_fragment:
  - fxstack.hpc.common.proxy
options:
  path:
    description: The file to write.
    type: str
    default: ''
  since:
    description: An earlier bundle, whose files are left out.
    type: str
    default: ''
  signing_key:
    description: An SSH key to sign with.
    type: str
    default: ''
  extra_locks:
    description: >-
      The folder on the controller that keeps their lock. Empty means .fxstack-locks beside the
      inventory.
    type: str
    default: ''
  inventory_dir:
    description: >-
      The inventory's folder.
    type: str
    default: ''
  cache_dir:
    description: Where the controller keeps downloads and what was compiled.
    type: str
    default: ~/.cache/fxstack
  index_url:
    description: The Python package index. Empty means the one that pip uses on the controller.
    type: str
    default: ''
  contents:
    description: What the bundle holds.
    type: dict
    default: {}
    suboptions:
      arch:
        description: The nodes' architecture.
        type: str
        default: aarch64
        choices: [aarch64, x86_64]
      extra_packages:
        description: >-
          Python packages to add to the stack, as requirements such as pandas or scikit-learn==1.7.2.
        type: list
        elements: str
        default: []
      only:
        description: Of python, python-source, rpms, spack, data and controller. Empty means all
          that the provider needs.
        type: list
        default: []
        elements: str
      built:
        description: Add the binaries that earlier deployments left in fxstack_cache_dir.
        type: bool
        default: false
      data_folders:
        description: Data sets of your own.
        type: list
        default: []
        elements: str
      rpm_repositories:
        description: URLs or folders of the nodes' distribution, such as a mounted DVD.
        type: list
        default: []
        elements: str
      rpm_keys:
        description: URLs or files of the keys that sign them. Empty means those at their top.
        type: list
        default: []
        elements: str
      rpm_names:
        description: Further packages.
        type: list
        default: []
        elements: str
      os_release:
        description: The minor release that the repositories must be. Quote it, as in "8.10".
        type: str
        default: ''
      spack_python:
        description: build adds the sources of the stack's Python, for nodes that lack it.
        type: str
        default: os
        choices: [os, build]
      stack:
        description: A shipped stack's name, or the path of your own stack's folder on the controller.
        type: str
        default: tf2.20
      provider:
        description: How a stack becomes a release.
        type: str
        default: wheel
        choices: [wheel, spack]
      datasets:
        description: The data sets to install. Fashion-MNIST is installed in any case while `fxstack_train`
          is true.
        type: list
        elements: str
        choices: [fashion-mnist, mnist, ding-de-en, bert-vocab, bert-weights]
        default: [fashion-mnist]
      data_source:
        description: A folder on the controller with data sets, tried before the OS package and
          the publisher.
        type: str
        default: ''
      spack_site:
        description: The kind of machine. All but gcc build for A64FX and need the Fujitsu compiler's
          folder.
        type: str
        default: gcc
        choices: [gcc, fx700, fx1000, fugaku]
      spack_variants:
        description: Variants of the fxstack recipe. ~wheel compiles TensorFlow, which tf2.20
          takes as a wheel.
        type: str
        default: ''
      spack_archives:
        description: 'Where the controller gets Spack if not from its publisher: under spack or
          packages, the url and sha256 of a tar file.'
        type: dict
        default: {}
      train:
        description: Add the data set that a deployment trains on.
        type: bool
        default: true
"""

EXAMPLES = """
- name: Download, write and verify the bundle
  fxstack.hpc.bundle:
    path: /media/usb/fx.tar
    contents: {arch: aarch64, rpm_repositories: [/media/dvd]}
  run_once: true
  register: __fxstack_bundle
"""

RETURN = """
report:
  description: What the bundle holds, and the line that checks it inside the air gap.
  type: str
  returned: success
"""
