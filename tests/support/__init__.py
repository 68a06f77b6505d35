"""What several test files build with: files, commands, wheels, and this machine as a node."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from typing import Any, Callable

import pytest

from fxstack._core import remote
from fxstack._core.artifacts import Artifact, Store
from fxstack._core.files import write_record
from fxstack._core.prefix import Prefix
from fxstack._node.release import cleanup

REPO = Path(__file__).resolve().parents[2]
ARCH = os.uname().machine
GIB = 1 << 30
PATIENCE = 120  # seconds; only turns a hang into a failure


def tool(name: str) -> str:
    found = shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    return found or pytest.skip(f"needs {name}")


def run(*command: object, **options: Any) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE, check=False, **options)


def output(*command: object, **options: Any) -> str:
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.rstrip("\n")


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def write(path: Path, content: str | bytes = "") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def script(path: Path, body: str) -> Path:
    write(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path


def edit(path: Path, old: str, new: str) -> None:
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def tree(folder: Path) -> dict[str, object]:
    """Every path below `folder`, with a file's bytes or a link's target."""

    def content(path: Path) -> object:
        return os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def mode(path: Path) -> int:
    return path.stat().st_mode & 0o777


def artifact_of(file: str, content: bytes) -> Artifact:
    return Artifact(file, hashlib.sha256(content).hexdigest())


def stock(store: Store, file: str, content: bytes) -> Artifact:
    artifact = artifact_of(file, content)
    write(store.path(artifact), content)
    return artifact


def wheel(
    folder: Path,
    name: str,
    version: str = "1.0",
    tag: str = "py3-none-any",
    requires: tuple[str, ...] = (),
    files: dict[str, str | bytes] | None = None,
) -> Path:
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    members = {
        **(files or {f"{name.replace('-', '_')}.py": f"VERSION = {version!r}\n"}),
        f"{stem}.dist-info/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {r}" for r in requires), ""]),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = f"{stem}.dist-info/RECORD"
    members[record] = "".join(f"{member},,\n" for member in [*members, record])
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(zipfile.ZipInfo(member), content)
    return path


def fake_release(prefix: Prefix, name: str, *packages: Artifact) -> Path:
    """A complete release with no venv in it."""
    path = prefix.releases / name
    prefix.claim(path)
    write(path / "bin/python")
    write_record(path / "manifest.json", {"name": name, "packages": [p.record() for p in packages]})
    return path


def event(how: str = "deployed") -> dict[str, str]:
    return {"how": how, "by": "admin@here", "fxstack": "1.0"}


def prune(prefix: Prefix, min_age_days: float, check: bool = False) -> list[str]:
    return cleanup.prune(prefix, min_age_days, [], [], check)[0]


class LocalConnection:
    """This machine as a node. `login` is shell code that runs first, as a profile would."""

    def __init__(self, login: str = "") -> None:
        self.login = login

    def run(self, command: str, stdin: bytes | None, become: bool = True) -> tuple[int, str, str]:
        argv = ["sh", "-c", f"{self.login}\n{command}"]
        done = subprocess.run(argv, input=stdin or b"", capture_output=True, timeout=PATIENCE, check=False)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    def put(self, source: Path, target: str) -> None:
        shutil.copyfile(source, target)

    def get(self, source: str, target: Path) -> None:
        shutil.copyfile(source, target)


def call(prefix: Prefix, function: Callable[..., Any], login: str = "", **arguments: object) -> Any:
    return remote.Remote(LocalConnection(login).run, str(prefix.root), prefix.arch).call(
        function, **arguments
    )
