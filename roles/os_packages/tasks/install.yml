---
- name: Install through the site's proxy and repositories
  block:
    - name: Write this run's package manager settings
      fxstack.hpc.step:
        name: packages.configure
      register: __fxstack_package_settings

    # Not the dnf module: in ansible-core 2.17 to 2.19 at least, it cannot reach EL8's bindings for Python 3.6.
    - name: Install with dnf
      ansible.builtin.raw: >-
        env no_proxy={{ __fxstack_package_settings.environment.no_proxy | default('') | quote }}
        dnf --assumeyes --config {{ __fxstack_package_settings.dnf_conf | quote }}
        install {{ __fxstack_packages.missing | map('quote') | join(' ') }}
      changed_when: true
      when: __fxstack_probe.facts.os.family == "el"

    - name: Install with apt
      ansible.builtin.apt:
        name: "{{ __fxstack_packages.missing }}"
        update_cache: true
        install_recommends: false
      environment: "{{ __fxstack_package_settings.environment }}"
      vars:
        ansible_python_interpreter: /usr/bin/python3  # the one with apt's bindings
      when: __fxstack_probe.facts.os.family == "debian"
  always:
    - name: Delete those settings
      fxstack.hpc.step:
        name: packages.unconfigure
