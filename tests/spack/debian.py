"""Upstream sources that Debian carries, fetched with apt settings of their own and kept."""

import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.spack.harness import CACHE

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def require(*programs: str) -> None:
    missing = [name for name in programs if not shutil.which(name)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}")


def upstream_source(package: str, suite: str) -> tuple[str, Path]:
    """The version and the tarball. apt checks it against the suite's signed index."""
    folder = CACHE / "debian" / f"{package}-{suite}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            _download(package, suite, Path(scratch))
            Path(scratch, "files").rename(folder)
    (tarball,) = (file for file in folder.glob("*.orig.tar.*") if file.suffix != ".asc")
    return re.search(r"_(\d+(\.\d+)*)", tarball.name).group(1), tarball


def described(version: str, tarball: Path) -> dict:
    """The tarball as a stack names a source."""
    digest = hashlib.sha256(tarball.read_bytes()).hexdigest()
    return {"version": version, "url": f"file://{tarball}", "sha256": digest}


def pin(clone: Path, stack: str, name: str, source: dict) -> None:
    (clone / f"stacks/{stack}/sources/{name}.json").write_text(json.dumps({"format": 1, **source}))


def _download(package: str, suite: str, scratch: Path) -> None:
    require("apt-get")
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Created-By: Packages", "Label: Debian"]
    mirrors = subprocess.check_output(query, text=True).split()
    if not mirrors or not _KEYRING.exists():
        pytest.skip("needs a Debian mirror in apt's sources")
    for part in ("lists/partial", "parts", "files"):
        (scratch / part).mkdir(parents=True)
    (scratch / "sources.list").write_text(f"deb-src [signed-by={_KEYRING}] {mirrors[0]} {suite} main\n")
    settings = {
        "Dir::Etc::sourcelist": scratch / "sources.list",
        "Dir::Etc::sourceparts": scratch / "parts",
        "Dir::State::lists": scratch / "lists",
        "Dir::Cache": scratch,
    }
    apt = ["apt-get", "--quiet", *(f"--option={name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    fetch = ["source", "--only-source", "--download-only", "--tar-only", package]
    subprocess.run([*apt, *fetch], cwd=scratch / "files", check=True)
