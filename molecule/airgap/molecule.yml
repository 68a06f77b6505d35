---
# No route out. A bare controller (login) and two bare nodes get one file, and one command.
platforms:
  - name: login
    air_gap: true
  - name: cn1
  - name: cn2
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_bundle: ${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/bundle.tar
        fxstack_bundle_arch: x86_64
        fxstack_bundle_rpm_repositories: ["${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/dvd"]
        fxstack_bundle_signing_key: ${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/id_ed25519
scenario:
  test_sequence: [create, prepare, converge, idempotence, verify, destroy]
