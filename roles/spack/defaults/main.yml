---
fxstack_spack_site: gcc
fxstack_spack_compiler_dir: ""
fxstack_spack_compiler_module: ""
fxstack_spack_variants: ""
fxstack_spack_root: ""
fxstack_spack_packages_root: ""
fxstack_spack_archives: {}
