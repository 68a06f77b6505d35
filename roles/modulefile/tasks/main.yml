---
- name: Write the modulefile, and link it where every user's module command looks
  fxstack.hpc.modulefile:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    content: "{{ lookup('ansible.builtin.template', fxstack_modulefile_template, template_vars=__fxstack_values) }}"
    modulerc: "{{ lookup('ansible.builtin.template', 'modulerc.j2', template_vars=__fxstack_values) }}"
    link_dir: "{{ fxstack_modulefile_link_dir }}"
  vars:
    __fxstack_values:
      prefix: "{{ __fxstack_node.facts.paths.prefix.path }}"
