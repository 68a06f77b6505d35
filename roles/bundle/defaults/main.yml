---
fxstack_bundle_arch: aarch64
fxstack_bundle_only: []
fxstack_bundle_since: ""
fxstack_bundle_signing_key: ""
fxstack_bundle_built: false
fxstack_bundle_data_folders: []
fxstack_bundle_rpm_repositories: []
fxstack_bundle_rpm_keys: []
fxstack_bundle_rpm_names: []
fxstack_bundle_os_release: ""
fxstack_bundle_spack_python: os
