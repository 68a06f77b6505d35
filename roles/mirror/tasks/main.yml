---
- name: Unpack the bundle
  fxstack.hpc.step:
    name: mirror.publish

- name: Look for the web server
  fxstack.hpc.step:
    name: packages.survey_server
  register: __fxstack_packages

# Not include_role, which would survey and plan again for this host alone.
- name: Install the web server
  ansible.builtin.include_tasks: "{{ role_path }}/../os_packages/tasks/install.yml"
  when:
    - __fxstack_packages.missing | length > 0
    - not ansible_check_mode

- name: Find the address at which the web server sees each host
  fxstack.hpc.step:
    name: mirror.locate
  register: __fxstack_mirror_client

- name: Serve the bundle
  fxstack.hpc.step:
    name: mirror.serve
  register: __fxstack_mirror

- name: Point dnf, pip and Spack at the mirror
  fxstack.hpc.step:
    name: mirror.point
