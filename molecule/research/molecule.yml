---
# A researcher's day on two stacks: Keras 3, a venv, Hugging Face, PyTorch, the example, and a hang.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_train_steps: 100
        fxstack_train_min_accuracy: 0.7
scenario:  # the roles' own scenarios cover check mode and idempotence
  test_sequence: [create, converge, verify, destroy]
