---
# site.yml with the spack provider and node-local prefixes: cn1 compiles, cn2 gets the signed binaries.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        scenario_state: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
        fxstack_provider: spack
        fxstack_prefix: /opt/fxstack
        fxstack_spack_variants: +wheel
        fxstack_spack_archives: "{{ lookup('ansible.builtin.file', scenario_state ~ '/archives.json') | from_json }}"
        fxstack_cache_dir: "{{ scenario_state }}/cache"  # empty, so that there is a build to watch
