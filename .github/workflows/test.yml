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

      - name: Run every role's scenario on the newest ansible-core, and the cluster on 2.16
        run: sudo --preserve-env env "PATH=$PATH" HOME=/root make JOBS=1 molecule test-oldest
