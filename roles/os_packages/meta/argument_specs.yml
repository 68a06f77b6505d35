---
argument_specs:
  main:
    short_description: Install the vendor's package list and what Horovod needs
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
