---
# Converge records a baseline, and the idempotence run must pass on it. Both nodes have a small CPU quota,
# so that other work on this machine changes their speed little, and the tolerance allows for sixfold.
platforms:
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_accept_samples: [mnist-allreduce]
        fxstack_accept_size: small
        fxstack_accept_parameters: {steps: 700}
        fxstack_accept_layouts: [1x1]
        fxstack_accept_baseline: ${MOLECULE_EPHEMERAL_DIRECTORY}/baseline.yml
        fxstack_accept_reports: ${MOLECULE_EPHEMERAL_DIRECTORY}/reports
        fxstack_accept_record: missing
        fxstack_accept_tolerance: 85%
