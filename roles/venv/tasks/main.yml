---
- name: Build, on one host of each architecture
  when:
    - __fxstack_node.provider == "wheel" and __fxstack_platform.pending
    - inventory_hostname == __fxstack_platform.builder
  block:
    - name: Download the locked files to the controller
      fxstack.hpc.build:
        state: downloaded
        node: "{{ __fxstack_node }}"
        plan: "{{ __fxstack_plan }}"
        index_url: "{{ fxstack_index_url }}"
        proxy: "{{ fxstack_proxy | default(omit) }}"

    - name: Compile Horovod once (minutes; log in PREFIX/.fxstack/logs)
      fxstack.hpc.build:
        state: horovod
        node: "{{ __fxstack_node }}"
        plan: "{{ __fxstack_plan }}"
        jobs: "{{ fxstack_build_jobs }}"

    - name: Compile the kernel library once, where it is wanted
      fxstack.hpc.build:
        state: kernels
        node: "{{ __fxstack_node }}"
        plan: "{{ __fxstack_plan }}"
        jobs: "{{ fxstack_build_jobs }}"

- name: Ship the wheels and install the release
  fxstack.hpc.release:
    state: installed
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
  when: __fxstack_node.provider == "wheel" and __fxstack_platform.pending
