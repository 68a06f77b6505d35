---
- name: Unpack the bundle
  fxstack.hpc.mirror:
    state: unpacked
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
  when: __fxstack_node.mirror is mapping

- name: Find the address at which the web server sees each host
  fxstack.hpc.mirror:
    state: located
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    url: "{{ fxstack_mirror_url }}"
  register: __fxstack_mirror_address
  when: __fxstack_plan.mirror_url is match("http:")

- name: Serve the bundle with nginx
  ansible.builtin.import_tasks: nginx.yml
  when: __fxstack_node.mirror is mapping and __fxstack_node.mirror.kind == "nginx"

- name: Point dnf, pip and Spack at the mirror
  fxstack.hpc.mirror:
    state: used
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    url: "{{ fxstack_mirror_url }}"
    repository: >-
      {{ lookup('ansible.builtin.template', fxstack_mirror_repository_template, template_vars=__fxstack_values) }}
  vars:
    __fxstack_values:
      url: "{{ (fxstack_mirror_url or __fxstack_plan.mirror_url).rstrip('/') }}/{{ __fxstack_node.bundle.name }}"
      gpg_keys: "{{ __fxstack_node.bundle.rpm_keys }}"
  when: __fxstack_node.bundle is mapping
