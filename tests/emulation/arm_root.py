"""An arm64 Debian root with a native cross compiler and qemu inside, made once and kept."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path

from fxstack._core.files import fingerprint, locked

SUITE = "bookworm"
COMPILER = "/usr/bin/aarch64-linux-gnu-g++"
USER, UID, HOSTNAME = "hpc", 1000, "a64fx"

# In this order: the x86 compiler replaces the arm64 one, which would take hours under qemu.
_LAYERS = {
    "arm64": "base-files coreutils dash dpkg grep libc-bin libopenmpi-dev make openmpi-bin patch python3 sed",
    "amd64": "g++-aarch64-linux-gnu qemu-user-static",
}
# Unpacking runs no maintainer script, so their links and files are made here.
_LINKS = {
    "usr/bin/mpicc": "mpicc.openmpi",
    "usr/bin/mpirun": "mpirun.openmpi",
}
_FILES = {
    "etc/passwd": f"{USER}:x:{UID}:{UID}::/home/{USER}:/bin/sh\n",
    "etc/group": f"{USER}:x:{UID}:\n",
    "etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n",
}


def debian_mirror() -> str:
    """The mirror that this host's apt uses, or ""."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Created-By: Packages", "Label: Debian"]
    return next(iter(subprocess.check_output(query, text=True).split()), "")


def ensure(cache: Path) -> Path:
    root = cache / f"root-{fingerprint([SUITE, _LAYERS, _LINKS, _FILES])}"
    cache.mkdir(parents=True, exist_ok=True)
    with locked(cache / "root.lock"):
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                _fill(Path(scratch, "root"))
                shutil.move(Path(scratch, "root"), root)
    return root


def _fill(root: Path) -> None:
    root.mkdir()
    for arch, packages in _LAYERS.items():
        archive = root.with_name(f"{arch}.tar")
        options = ["--quiet", "--variant=extract", f"--architectures={arch}", f"--include={packages}"]
        source = f"deb {debian_mirror()} {SUITE} main"
        subprocess.run(["mmdebstrap", *options, SUITE, archive, source], check=True)
        unpack = ["tar", "--extract", "--no-same-owner", "--keep-directory-symlink", "--exclude=./dev/*"]
        subprocess.run([*unpack, "--file", archive, "--directory", root], check=True)
    for name, target in _LINKS.items():
        (root / name).symlink_to(target)
    for name, text in _FILES.items():
        (root / name).write_text(text)
