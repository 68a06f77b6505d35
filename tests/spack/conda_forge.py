"""Programs that conda-forge has in older versions than Debian, installed once and kept."""

import fcntl
import hashlib
import subprocess
from pathlib import Path

from tests.spack import debian
from tests.spack.harness import CACHE


def prefix(*packages: str, platform: str = "") -> Path:
    """The folder in which these are installed together. Each is NAME=VERSION."""
    folder = (
        CACHE
        / "conda-forge"
        / hashlib.sha256(" ".join([*packages, *filter(None, [platform])]).encode()).hexdigest()[:12]
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            debian.require("micromamba")
            options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
            options += [f"--platform={platform}", "--no-pyc"] if platform else []
            subprocess.run(["micromamba", "create", *options, f"--prefix={folder}", *packages], check=True)
            (folder / ".complete").touch()
    return folder
