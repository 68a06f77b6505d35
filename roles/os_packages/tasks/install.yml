---
# Not the dnf module: in ansible-core 2.17 to 2.19 at least, it cannot reach EL8's bindings for Python 3.6.
- name: Install with dnf
  fxstack.hpc.step:
    name: packages.install_with_dnf
  when: __fxstack_probe.facts.os.family == "el"

- name: Install through the site's proxy
  when: __fxstack_probe.facts.os.family == "debian"
  block:
    - name: Write this run's apt settings
      fxstack.hpc.step:
        name: packages.configure
      register: __fxstack_package_settings

    - name: Install with apt
      ansible.builtin.apt:
        name: "{{ __fxstack_packages.missing }}"
        update_cache: true
        install_recommends: false
      environment: "{{ __fxstack_package_settings.environment }}"
      vars:
        ansible_python_interpreter: /usr/bin/python3  # the one with apt's bindings
  always:
    - name: Delete those settings
      fxstack.hpc.step:
        name: packages.unconfigure
