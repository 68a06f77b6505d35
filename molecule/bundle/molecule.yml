---
# playbooks/bundle.yml, with the stand-in's repository as the DVD.
platforms:
  - name: cn1
    air_gap: true
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_bundle: "${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/bundle.tar"
        fxstack_bundle_arch: x86_64
        fxstack_bundle_only: [rpms, data]
        fxstack_bundle_rpm_repositories: ["${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/dvd"]
        fxstack_bundle_signing_key: "${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/id_ed25519"
