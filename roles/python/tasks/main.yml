---
- name: Provide a Python where the OS has none
  when: __fxstack_platform.python_pending
  vars:
    __fxstack_coming: "{{ __fxstack_packages.purposes if __fxstack_packages.can_install | default(false) else [] }}"
  block:
    - name: Compile Python (minutes; log in PREFIX/.fxstack/logs)
      fxstack.hpc.python:
        state: built
        node: "{{ __fxstack_node }}"
        plan: "{{ __fxstack_plan }}"
        jobs: "{{ fxstack_build_jobs | default(omit) }}"
        proxy: "{{ fxstack_proxy | default(omit) }}"
        coming_packages: "{{ __fxstack_coming }}"
      when: inventory_hostname == __fxstack_platform.builder

    - name: Install the compiled Python
      fxstack.hpc.python:
        state: installed
        node: "{{ __fxstack_node }}"
        plan: "{{ __fxstack_plan }}"
        coming_packages: "{{ __fxstack_coming }}"
