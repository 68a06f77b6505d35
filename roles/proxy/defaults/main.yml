---
# Described in meta/argument_specs.yml.
fxstack_proxy: {}
fxstack_proxy_clients: []
fxstack_with_proxy_template: with-proxy.j2
