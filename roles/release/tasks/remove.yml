---
- name: Choose one host for each shared prefix
  fxstack.hpc.step:
    name: files.elect_remover
  register: __fxstack_remover

- name: Delete what fxstack wrote
  fxstack.hpc.step:
    name: files.remove
  register: __fxstack_removal

- name: Show the removed paths
  ansible.builtin.debug:
    msg: "{{ __fxstack_removal.removed }}"
  when: __fxstack_removal.removed | length > 0
