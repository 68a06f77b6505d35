---
# site.yml from nothing, with all that files/untidy.sh does to the nodes at once.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      compute:
        ansible_user: bob
        ansible_become: true
        ansible_become_password: sudo4Hemlock
        fxstack_prefix: /shared/deep learning/fx stack
        fxstack_cache_dir: ${MOLECULE_EPHEMERAL_DIRECTORY}/the cache
        fxstack_train_steps: 50
        fxstack_train_min_accuracy: 0.6
