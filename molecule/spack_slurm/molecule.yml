---
# An ordinary user builds with the site's own Spack, in Slurm jobs. The compute nodes run no sshd.
platforms:
  - name: login
  - name: cn1
  - name: cn2
provisioner:
  options:
    limit: login
  inventory:
    group_vars:
      all:
        ansible_user: alice
        fxstack_executor: slurm
        fxstack_scheduler_queue: a64fx
        fxstack_provider: spack
        fxstack_spack_variants: +wheel
        fxstack_spack_root: /shared/spack
        fxstack_spack_packages_root: /shared/packages
        fxstack_cache_dir: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/cache"
        fxstack_train_steps: 100
        fxstack_train_min_accuracy: 0.7
scenario:
  test_sequence: [create, prepare, converge, verify, destroy]
