---
argument_specs:
  main:
    short_description: Make `module load fxstack` work in Lmod and Environment Modules
    options:
      fxstack_modulefile_link_dir:
        type: str
        default: /etc/modulefiles
        description: >-
          A folder on every user's MODULEPATH, where root links the modulefile. Empty means no link.
      fxstack_modulefile_template:
        type: str
        default: modulefile.j2
        description: A template of your own for the modulefile. It gets the variable prefix.
