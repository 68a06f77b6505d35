---
- name: Set up the mirror, if there is one
  ansible.builtin.include_tasks: mirror.yml
  when: __fxstack_plan.mirror_url != "" or fxstack_mirror_url is truthy
