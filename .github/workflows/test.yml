---
name: test

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  lint-and-unit:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: make lint unit

  spack:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    env:
      SPACK_ROOT: /opt/spack
      SPACK_PACKAGES_ROOT: /opt/packages
      FXSTACK_LAB_ENGINE: podman
    steps:
      - uses: actions/checkout@v4

      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.8
            3.12

      - name: Install what the builds need
        run: sudo apt-get update -qq && xargs sudo apt-get install -qq podman <tests/spack/debian-packages.txt

      - name: Install the pinned Spack and its packages
        run: |
          for name in spack packages; do
            read -r url sha256 < <(jq -r ".archives.$name | .url + \" \" + .sha256" spack_repo/spack.json)
            curl --fail --silent --show-error --location --output archive.tar.gz "$url"
            echo "$sha256  archive.tar.gz" | sha256sum --check
            sudo mkdir "/opt/$name"
            sudo tar --extract --no-same-owner --strip-components=1 --directory="/opt/$name" --file=archive.tar.gz
            rm archive.tar.gz
          done

      - name: Concretize, audit, build, and deploy with the spack provider
        run: sudo --preserve-env env "PATH=$PATH" HOME=/root make JOBS=1 test-spack test-spack-builds

  el8:
    name: ${{ matrix.image }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        image: ["rockylinux:8", "almalinux:8"]
    env:
      FXSTACK_LAB_ENGINE: podman
      FXSTACK_LAB_IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v4

      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.12
            3.x

      - name: Install podman
        run: sudo apt-get update -qq && sudo apt-get install -qq podman

      - name: Find the image's repositories, for the os_packages scenario
        run: |
          urls=$(sudo podman run --rm "$FXSTACK_LAB_IMAGE" dnf repoinfo baseos appstream |
            awk '$1 == "Repo-baseurl" { printf "%s ", $3 }')
          echo "FXSTACK_LAB_REPOSITORIES=$urls" >>"$GITHUB_ENV"

      - name: Run every role and the air gap on the newest ansible-core, and the cluster on 2.16
        run: sudo --preserve-env env "PATH=$PATH" HOME=/root make JOBS=1 molecule molecule-airgap test-oldest
