---
argument_specs:
  main:
    short_description: On a connected host, write the bundle that fxstack_bundle names
    options:
      fxstack_bundle_arch:
        type: str
        default: aarch64
        description: The nodes' architecture.
        choices:
          - aarch64
          - x86_64
      fxstack_bundle_only:
        type: list
        default: []
        description: >-
          Of python, python-source, rpms, spack, data and controller. Empty means all that the provider needs.
        elements: str
      fxstack_bundle_since:
        type: str
        default: ""
        description: An earlier bundle, whose files are left out.
      fxstack_bundle_signing_key:
        type: str
        default: ""
        description: An SSH key to sign with.
      fxstack_bundle_built:
        type: bool
        default: false
        description: Add the binaries that earlier deployments left in fxstack_cache_dir.
      fxstack_bundle_data_folders:
        type: list
        default: []
        description: Data sets of your own.
        elements: str
      fxstack_bundle_rpm_repositories:
        type: list
        default: []
        description: URLs or folders of the nodes' distribution, such as a mounted DVD.
        elements: str
        no_log: true
      fxstack_bundle_rpm_keys:
        type: list
        default: []
        description: URLs or files of the keys that sign them. Empty means those at their top.
        elements: str
        no_log: true
      fxstack_bundle_rpm_names:
        type: list
        default: []
        description: Further packages.
        elements: str
      fxstack_bundle_os_release:
        type: str
        default: ""
        description: The minor release that the repositories must be. Quote it, as in "8.10".
      fxstack_bundle_spack_python:
        type: str
        default: os
        description: build adds the sources of the stack's Python, for nodes that lack it.
        choices:
          - os
          - build
