---
# The roles of a deployment, in order. The first task of a play checks all their variables at once, so Ansible's
# own validation is off. A role that is listed again with the tag `never` runs there only if a later role that
# needs it is chosen with --tags; --skip-tags of that role then leaves it alone.
- name: Stop if the new release would reach hosts outside this run
  ansible.builtin.import_role:
    name: fxstack.hpc.release
    tasks_from: guard
    rolespec_validate: false
  tags: [fxstack_release]

- name: Look for damage
  ansible.builtin.include_role:
    name: fxstack.hpc.release
    tasks_from: examine
    rolespec_validate: false
  when: fxstack_verify | default('quick') == 'full' or __fxstack_plan.platforms.values() | selectattr('damaged') | list | length > 0

- name: Keep the proxy settings on the nodes
  ansible.builtin.import_role:
    name: fxstack.hpc.proxy
    rolespec_validate: false
  tags: [fxstack_proxy]

- name: Serve the bundle
  ansible.builtin.import_role:
    name: fxstack.hpc.mirror
    rolespec_validate: false
  tags: [fxstack_mirror]

- name: Install OS packages
  ansible.builtin.import_role:
    name: fxstack.hpc.os_packages
    rolespec_validate: false
  tags: [fxstack_os_packages]

- name: Provide Python
  ansible.builtin.import_role:
    name: fxstack.hpc.python
    rolespec_validate: false
  tags: [fxstack_python]

- name: Prepare the nodes for MPI
  ansible.builtin.import_role:
    name: fxstack.hpc.mpi
    rolespec_validate: false
  tags: [fxstack_mpi]

# Before the build, so that a missing data set is not found after hours.
- name: Install the data sets
  ansible.builtin.import_role:
    name: fxstack.hpc.samples
    rolespec_validate: false
  tags: [fxstack_samples]

- name: Install the OS packages for a build
  ansible.builtin.import_role:
    name: fxstack.hpc.os_packages
    rolespec_validate: false
  tags: [never, fxstack_python, fxstack_venv, fxstack_spack, fxstack_release]

- name: Provide the Python for a build
  ansible.builtin.import_role:
    name: fxstack.hpc.python
    rolespec_validate: false
  tags: [never, fxstack_venv, fxstack_release]

- name: Install a release from wheels
  ansible.builtin.import_role:
    name: fxstack.hpc.venv
    rolespec_validate: false
  tags: [fxstack_venv]

- name: Install a release with Spack
  ansible.builtin.import_role:
    name: fxstack.hpc.spack
    rolespec_validate: false
  tags: [fxstack_spack]

- name: Install the release to activate, from wheels
  ansible.builtin.import_role:
    name: fxstack.hpc.venv
    rolespec_validate: false
  tags: [never, fxstack_release]

- name: Install the release to activate, with Spack
  ansible.builtin.import_role:
    name: fxstack.hpc.spack
    rolespec_validate: false
  tags: [never, fxstack_release]

- name: Write the modulefile
  ansible.builtin.import_role:
    name: fxstack.hpc.modulefile
    rolespec_validate: false
  tags: [fxstack_modulefile]

- name: Prepare the nodes for the training job
  ansible.builtin.import_role:
    name: fxstack.hpc.mpi
    rolespec_validate: false
  tags: [never, fxstack_training, fxstack_release]

- name: Install the data set to train on
  ansible.builtin.import_role:
    name: fxstack.hpc.samples
    rolespec_validate: false
  tags: [never, fxstack_training, fxstack_release]

- name: Verify the release on each node
  ansible.builtin.import_role:
    name: fxstack.hpc.release
    tasks_from: verify
    rolespec_validate: false
  tags: [fxstack_release]

- name: Prove that it trains
  ansible.builtin.import_role:
    name: fxstack.hpc.training
    rolespec_validate: false
  tags: [fxstack_training]

- name: Prove that the release to activate trains
  ansible.builtin.import_role:
    name: fxstack.hpc.training
    rolespec_validate: false
  tags: [never, fxstack_release]

- name: Activate the release
  ansible.builtin.import_role:
    name: fxstack.hpc.release
    tasks_from: activate
    rolespec_validate: false
  tags: [fxstack_release]

- name: Say what is active
  ansible.builtin.import_role:
    name: fxstack.hpc.release
    tasks_from: summary
    rolespec_validate: false
  tags: [fxstack_release, fxstack_training]
