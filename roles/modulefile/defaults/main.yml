---
# Described in meta/argument_specs.yml.
fxstack_modulefile_link_dir: /etc/modulefiles
fxstack_modulefile_template: modulefile.j2
