---
argument_specs:
  main:
    short_description: Install what a release needs on each node, and what a build needs on the build host
    options:
      fxstack_install_packages:
        type: bool
        default: true
        description: Install missing OS packages when running as root. Otherwise preflight lists them.
      fxstack_dnf_repositories:
        type: list
        default: []
        description: >-
          Base URLs to use in place of the node's repositories, such as the CentOS vault or a DVD. $basearch
          is expanded.
        elements: str
      fxstack_dnf_gpg_keys:
        type: list
        default: []
        description: >-
          URLs of the keys that sign those repositories. Empty means the keys in /etc/pki/rpm-gpg.
        elements: str
      fxstack_dnf_allow_changes:
        type: list
        default: []
        description: >-
          The core libraries and MPI packages that dnf may upgrade or replace, by name or by a pattern such as glibc*.
        elements: str
