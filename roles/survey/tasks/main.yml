---
# Every role depends on this one, so it runs once in a play, whichever tags are chosen.
- name: Gather the facts, and plan
  ansible.builtin.import_tasks: gather.yml
  tags: always
