---
- name: Keep the proxy settings for download tools
  fxstack.hpc.proxy:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    proxy: "{{ fxstack_proxy }}"
    clients: "{{ fxstack_proxy_clients }}"
    wrapper: "{{ lookup('ansible.builtin.template', fxstack_with_proxy_template, template_vars=__fxstack_values) }}"
  vars:
    __fxstack_values:
      folder: "{{ __fxstack_node.facts.paths.prefix.path }}/.fxstack/proxy"
