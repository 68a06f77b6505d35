---
- name: Install the data sets
  fxstack.hpc.dataset:
    node: "{{ __fxstack_node }}"
    plan: "{{ __fxstack_plan }}"
    names: "{{ fxstack_datasets }}"
    train: "{{ fxstack_train | default(omit) }}"
    source: "{{ fxstack_data_source }}"
    proxy: "{{ fxstack_proxy | default(omit) }}"
