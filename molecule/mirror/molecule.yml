---
# nginx on a bare login node, behind firewalld, serves a node that has no other source.
platforms:
  - name: login
    air_gap: true
  - name: cn1
provisioner:
  inventory:
    group_vars:
      all:
        fxstack_bundle: ${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/bundle.tar
        fxstack_bundle_arch: x86_64
        fxstack_bundle_only: [rpms, controller]
        fxstack_bundle_rpm_repositories: ["${MOLECULE_PROJECT_DIRECTORY}/.lab/${FXSTACK_LAB_ID:-0}/dvd"]
        fxstack_bundle_rpm_names: [firewalld]
        fxstack_prefix: /opt/fxstack
    host_vars:
      login:
        fxstack_mirror: nginx
