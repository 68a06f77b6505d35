"""`fxstack lock`: have uv resolve a stack for each target, never for this host."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

from packaging import tags
from packaging.utils import parse_wheel_filename

from fxstack._download import Downloader
from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._index import Index
from fxstack._lock import Lock, Package
from fxstack._stack import Stack

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def resolve(stack: Stack) -> dict[str, Lock]:
    index = Index(Downloader())
    return {arch: _resolve_for(stack, arch, index) for arch in stack.platforms}


def _resolve_for(stack: Stack, arch: str, index: Index) -> Lock:
    everything = _compile(stack, arch, index, stack.packages + stack.build_packages, [])
    pins = [f"{entry['name']}=={entry['version']}" for entry in everything]
    at_run_time = {entry["name"] for entry in _compile(stack, arch, index, stack.packages, pins)}
    preferred = _tags(stack, arch)
    packages = [
        _best_wheel(entry, preferred, "run" if entry["name"] in at_run_time else "build")
        for entry in everything
    ]
    sdist = index.find("horovod", f"horovod-{stack.horovod}.tar.gz")
    if not sdist.sha256:
        raise FxstackError(f"The index gives no SHA-256 for {sdist.file}. Lock against one that does.")
    return Lock([*packages, Package("horovod", stack.horovod, sdist.file, sdist.sha256, "source")])


def _compile(stack: Stack, arch: str, index: Index, requirements: list[str], pins: list[str]) -> list[Json]:
    uv = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if not uv:
        raise FxstackError("Locking needs uv. Run `make setup` and use .venv/bin/fxstack.")
    platform = f"{arch}-manylinux_{stack.glibc.replace('.', '_')}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "wanted.in").write_text("\n".join(requirements), encoding="utf-8")
        Path(folder, "pins.txt").write_text("\n".join(pins), encoding="utf-8")
        command = [uv, "pip", "compile", "wanted.in", "--constraints=pins.txt", "--format=pylock.toml"]
        command += [f"--python-version={stack.python}", f"--python-platform={platform}"]
        command += ["--only-binary=:all:", "--no-config", "--no-python-downloads", "--quiet"]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
        environment["UV_DEFAULT_INDEX"] = index.url_with_login
        if index.ca_file:
            environment["SSL_CERT_FILE"] = index.ca_file
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
    if done.returncode:
        raise FxstackError(
            f"{stack.name} does not resolve for {arch}. Correct its packages or the index.\n{done.stderr}"
        )
    return list(tomllib.loads(done.stdout).get("packages", []))


def _tags(stack: Stack, arch: str) -> list[tags.Tag]:
    """The wheel tags that the target loads, best first."""
    platforms = [f"manylinux_2_{minor}_{arch}" for minor in range(int(stack.glibc.split(".")[1]), 4, -1)]
    platforms += [f"manylinux{legacy}_{arch}" for legacy in ("2014", "2010", "1")]
    major, minor = map(int, stack.python.split("."))
    interpreter = f"cp{major}{minor}"
    return [
        *tags.cpython_tags((major, minor), [interpreter], platforms),
        *tags.compatible_tags((major, minor), interpreter, platforms),
    ]


def _best_wheel(entry: Json, preferred: list[tags.Tag], use: str) -> Package:
    hashes = {
        unquote((wheel.get("url") or wheel["path"]).rpartition("/")[2]): wheel["hashes"].get("sha256")
        for wheel in entry.get("wheels", [])
    }
    offered = {tag: file for file in sorted(hashes) for tag in parse_wheel_filename(file)[3] if hashes[file]}
    for tag in preferred:
        if tag in offered:
            return Package(entry["name"], entry["version"], offered[tag], hashes[offered[tag]], use)
    raise FxstackError(f"{entry['name']} {entry['version']} has no hashed wheel for the target. Pin another.")
