---
# Described in meta/argument_specs.yml.
fxstack_modulefile_link_dir: /etc/modulefiles
