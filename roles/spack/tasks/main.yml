---
- name: Build with Spack once (minutes to hours; logs in PREFIX/.fxstack/logs)
  fxstack.hpc.build:
    state: spack
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    spack_archives: "{{ fxstack_spack_archives }}"
    jobs: "{{ fxstack_build_jobs | default(omit) }}"
    index_url: "{{ fxstack_index_url | default(omit) }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
  when:
    - __fxstack_node.provider == "spack" and __fxstack_platform.pending
    - inventory_hostname == __fxstack_platform.builder

- name: Install the release from the binary cache
  fxstack.hpc.release:
    state: installed
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    spack_archives: "{{ fxstack_spack_archives }}"
    index_url: "{{ fxstack_index_url | default(omit) }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
  when: __fxstack_node.provider == "spack" and __fxstack_platform.pending
