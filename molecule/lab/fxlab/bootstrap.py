"""Fetches all that the stand-in is made of: a Debian root, the debs to repackage and Python 3.6."""

import shlex
from pathlib import Path

from .process import LabError, require, run
from .standin import catalog

SUITE = "bookworm"
PLATFORM_PYTHON = "python=3.6.15"
_SKIPPED_FOLDERS = ("doc", "info", "locale", "man")


def inputs() -> list[str]:
    return [*catalog.BASE_DEBS, "repackaged:", *catalog.repackaged_debs()]


def root_archive(work: Path) -> Path:
    """Write the root as a tar file in `work`. apt and micromamba check every download's hash."""
    for program in ("mmdebstrap", "micromamba"):
        require(program, "the stand-in needs it; or name a real EL8 image in FXSTACK_LAB_IMAGE")
    sources = _apt_sources()
    python, archive = work / "python", work / "root.tar"
    run(
        *("micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"),
        *("--always-copy", "--prefix", python, "--relocate-prefix", catalog.PYTHON36, PLATFORM_PYTHON),
    )
    download = "mkdir -p /build/debs && cd /build/debs && apt-get download " + " ".join(
        catalog.repackaged_debs()
    )
    run(
        "mmdebstrap",
        "--variant=apt",
        f"--include={','.join(catalog.BASE_DEBS)}",
        *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in _SKIPPED_FOLDERS),
        f'--customize-hook=chroot "$1" sh -c {shlex.quote(download)}',
        f'--customize-hook=mkdir -p "$1{catalog.PYTHON36}"',
        f"--customize-hook=sync-in {shlex.quote(str(python))} {catalog.PYTHON36}",
        SUITE,
        archive,
        *sources,
    )
    return archive


def _apt_sources() -> list[str]:
    """The Debian mirrors that this host uses."""
    listing = run("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)", "Created-By: Packages")
    mirrors = {label: uri for label, _, uri in (line.rpartition(" ") for line in listing.splitlines())}
    if "Debian" not in mirrors:
        raise LabError("apt knows no Debian mirror: run `apt-get update`, or set FXSTACK_LAB_IMAGE")
    suites = {"Debian": SUITE, "Debian-Security": f"{SUITE}-security"}
    return [f"deb {mirrors[label]} {suite} main" for label, suite in suites.items() if label in mirrors]
