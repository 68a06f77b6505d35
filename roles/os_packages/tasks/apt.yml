---
- name: Install through the site's proxy
  block:
    - name: Write this run's apt settings
      fxstack.hpc.packages:
        state: apt_configured
        node: "{{ __fxstack_node }}"
        plan: "{{ __fxstack_plan }}"
        proxy: "{{ fxstack_proxy | default(omit) }}"
      register: __fxstack_apt_settings

    - name: Install with apt
      ansible.builtin.apt:
        name: "{{ __fxstack_packages.missing }}"
        update_cache: true
        install_recommends: false
      environment: "{{ __fxstack_apt_settings.environment }}"
      vars:
        ansible_python_interpreter: /usr/bin/python3  # the one with apt's bindings
  always:
    - name: Delete those settings
      fxstack.hpc.packages:
        state: apt_unconfigured
        node: "{{ __fxstack_node }}"
        plan: "{{ __fxstack_plan }}"
        folder: "{{ __fxstack_apt_settings.folder | default(omit) }}"
