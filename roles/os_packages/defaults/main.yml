---
# Described in meta/argument_specs.yml.
fxstack_install_packages: true
fxstack_dnf_repositories: []
fxstack_dnf_gpg_keys: []
fxstack_dnf_allow_changes: []
