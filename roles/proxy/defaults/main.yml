---
# Described in meta/argument_specs.yml.
fxstack_proxy: {}
fxstack_with_proxy_template: with-proxy.j2
