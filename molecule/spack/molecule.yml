---
# site.yml with the spack provider, from a bundle, with no way out. The prefixes are node-local: cn1 compiles,
# and cn2 gets the signed binaries. spack_slurm is the connected counterpart.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        scenario_state: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
        fxstack_provider: spack
        fxstack_bundle: "{{ scenario_state }}/bundle.tar"
      compute:
        fxstack_prefix: /opt/fxstack
        fxstack_cache_dir: "{{ scenario_state }}/inside"
        fxstack_index_url: file:///no/index
