---
- name: Make a bundle on the connected side
  ansible.builtin.import_playbook: ../../playbooks/bundle.yml
  vars:
    fxstack_bundle_arch: "{{ lookup('ansible.builtin.pipe', 'uname -m') }}"
    fxstack_bundle_only: [spack, data]
    fxstack_spack_archives: "{{ lookup('ansible.builtin.file', scenario_state ~ '/archives.json') | from_json }}"
    fxstack_cache_dir: "{{ scenario_state }}/outside"
