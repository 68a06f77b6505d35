---
- name: Check the samples' parameters and the baseline
  fxstack.hpc.step:
    name: acceptance.check
  run_once: true

- name: Install the data sets that they need
  fxstack.hpc.step:
    name: acceptance.install_data

- name: Run the samples on each node (the vendor's five take over an hour)
  fxstack.hpc.step:
    name: acceptance.run
  register: __fxstack_accepted

- name: Judge the runs and write the reports
  fxstack.hpc.step:
    name: acceptance.report
  run_once: true
  register: __fxstack_verdict

- name: Show the table
  ansible.builtin.debug:
    msg: "{{ __fxstack_verdict.text }}"
  run_once: true

- name: Fail unless the nodes are accepted
  ansible.builtin.fail:
    msg: "{{ __fxstack_verdict.conclusion }}"
  run_once: true
  when: not __fxstack_verdict.accepted
