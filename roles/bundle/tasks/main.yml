---
- name: Download, write and verify the bundle
  fxstack.hpc.bundle:
    path: "{{ fxstack_bundle | default(omit) }}"
    since: "{{ fxstack_bundle_since }}"
    signing_key: "{{ fxstack_bundle_signing_key }}"
    contents:
      arch: "{{ fxstack_bundle_arch }}"
      only: "{{ fxstack_bundle_only }}"
      built: "{{ fxstack_bundle_built }}"
      data_folders: "{{ fxstack_bundle_data_folders }}"
      rpm_repositories: "{{ fxstack_bundle_rpm_repositories }}"
      rpm_keys: "{{ fxstack_bundle_rpm_keys }}"
      rpm_names: "{{ fxstack_bundle_rpm_names }}"
      os_release: "{{ fxstack_bundle_os_release }}"
      spack_python: "{{ fxstack_bundle_spack_python }}"
      stack: "{{ fxstack_stack | default(omit) }}"
      extra_packages: "{{ fxstack_extra_packages | default(omit) }}"
      provider: "{{ fxstack_provider | default(omit) }}"
      datasets: "{{ fxstack_datasets | default(omit) }}"
      train: "{{ fxstack_train | default(omit) }}"
      data_source: "{{ fxstack_data_source | default(omit) }}"
      spack_site: "{{ fxstack_spack_site | default(omit) }}"
      spack_variants: "{{ fxstack_spack_variants | default(omit) }}"
      spack_archives: "{{ fxstack_spack_archives | default(omit) }}"
    extra_locks: "{{ fxstack_extra_locks | default(omit) }}"
    inventory_dir: "{{ hostvars[(groups['all'] + ['localhost'])[0]]['inventory_dir'] | default(omit) }}"
    cache_dir: "{{ fxstack_cache_dir | default(omit) }}"
    index_url: "{{ fxstack_index_url | default(omit) }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
  run_once: true
  register: __fxstack_bundle

- name: Say what it holds
  ansible.builtin.debug:
    msg: "{{ __fxstack_bundle.report }}"
  run_once: true
