---
# A variable of another role is undefined in a play without that role. `omit` then gives the same default.
- name: Check the settings and gather the node's facts
  fxstack.hpc.node_facts:
    prefix: "{{ fxstack_prefix }}"
    stack: "{{ fxstack_stack }}"
    extra_packages:
      packages: "{{ fxstack_extra_packages }}"
      locks: "{{ fxstack_extra_locks }}"
      inventory_dir: "{{ hostvars[(groups['all'] + ['localhost'])[0]]['inventory_dir'] | default(omit) }}"
      index_url: "{{ fxstack_index_url | default(omit) }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
    provider: "{{ fxstack_provider }}"
    job_user: "{{ fxstack_job_user }}"
    node_name: "{{ fxstack_node_name }}"
    builder: "{{ fxstack_builder }}"
    build_dir: "{{ fxstack_build_dir }}"
    cache_dir: "{{ fxstack_cache_dir }}"
    bundle: "{{ fxstack_bundle }}"
    bundle_signers: "{{ fxstack_bundle_signers }}"
    python: "{{ fxstack_python | default(omit) }}"
    compiler: "{{ fxstack_compiler | default(omit) }}"
    mpi: "{{ fxstack_mpi | default(omit) }}"
    mpi_root: "{{ fxstack_mpi_root | default(omit) }}"
    kernels: "{{ fxstack_kernels | default(omit) }}"
    spack:
      site: "{{ fxstack_spack_site | default(omit) }}"
      compiler_dir: "{{ fxstack_spack_compiler_dir | default(omit) }}"
      compiler_module: "{{ fxstack_spack_compiler_module | default(omit) }}"
      variants: "{{ fxstack_spack_variants | default(omit) }}"
      root: "{{ fxstack_spack_root | default(omit) }}"
      packages_root: "{{ fxstack_spack_packages_root | default(omit) }}"
      archives: "{{ fxstack_spack_archives | default(omit) }}"
    mirror:
      kind: "{{ fxstack_mirror | default(omit) }}"
      dir: "{{ fxstack_mirror_dir | default(omit) }}"
      port: "{{ fxstack_mirror_port | default(omit) }}"
    scheduler:
      executor: "{{ fxstack_executor }}"
      queue: "{{ fxstack_scheduler_queue }}"
      account: "{{ fxstack_scheduler_account }}"
      time_limit: "{{ fxstack_scheduler_time_limit }}"
      options: "{{ fxstack_scheduler_options }}"
      max_jobs: "{{ fxstack_scheduler_max_jobs }}"
    play_hosts: "{{ ansible_play_hosts_all }}"
    previous: "{{ hostvars[inventory_hostname]['__fxstack_node'] | default(omit) }}"
    reuse: "{{ __fxstack_node_is_unchanged | default(false) }}"
  register: __fxstack_node

- name: Choose each architecture's build host and release
  fxstack.hpc.release_plan:
    nodes: "{{ __fxstack_nodes }}"
    train_hosts: "{{ fxstack_train_hosts | default(omit) }}"
    inventory: "{{ __fxstack_hosts | default(groups['all']) }}"
    compute: "{{ groups['compute'] | default([]) }}"
    play_hosts: "{{ ansible_play_hosts_all }}"
    whole_prefix: "{{ fxstack_whole_prefix }}"
    forget_hosts: "{{ fxstack_forget_hosts }}"
  run_once: true
  register: __fxstack_plan
