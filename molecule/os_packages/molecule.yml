---
# cn1 builds, from a CentOS 8 whose mirrors are gone; cn2 has working repositories.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    host_vars:
      cn1:
        # The stand-in's own repository, or a real image's by FXSTACK_LAB_REPOSITORIES.
        fxstack_dnf_repositories: >-
          {{ (lookup('ansible.builtin.env', 'FXSTACK_LAB_REPOSITORIES') or 'file:///srv/repo').split() }}
