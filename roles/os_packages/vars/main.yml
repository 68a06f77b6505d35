---
__fxstack_installs_packages: "{{ __fxstack_packages.can_install and __fxstack_packages.missing | length > 0 }}"
