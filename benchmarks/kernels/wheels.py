"""The stack's locked wheels, each unpacked into a folder of its own for PYTHONPATH."""

from __future__ import annotations

import functools
import os
import zipfile
from pathlib import Path

from benchmarks.kernels.cache import REPO, kept, run
from fxstack._core.artifacts import Store
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._stacks import locks, stacks

STACK = stacks.find("tf2.20")
PYTHON = "/usr/bin/python3.11"  # Debian 12's, as in the arm64 root, so one compiles bytecode for both
_DOWNLOADS = "~/.cache/fxstack"  # as fxstack_cache_dir, so that nothing is downloaded twice


def tensorflow(cache: Path, arch: str, stack: stacks.Stack = STACK) -> Path:
    """The `tensorflow` package's folder."""
    packages = locks.read(stack, arch).used_for("run")
    (package,) = (package for package in packages if package.name in ("tensorflow", "tensorflow-cpu"))
    return _unpacked(cache, arch, package) / "tensorflow"


def folders(cache: Path, arch: str, use: str, stack: stacks.Stack = STACK) -> list[Path]:
    return [_unpacked(cache, arch, package) for package in locks.read(stack, arch).used_for(use)]


def environment(cache: Path, arch: str, stack: stacks.Stack = STACK) -> dict[str, str]:
    """The whole environment for a Python that imports the stack."""
    path = [REPO / "src", *folders(cache, arch, "run", stack)]
    return {**base_environment(cache, stack), "PYTHONPATH": os.pathsep.join(map(str, path))}


def base_environment(cache: Path, stack: stacks.Stack = STACK) -> dict[str, str]:
    return {
        **stack.environment,
        "HOME": str(cache),  # Keras writes there
        "PATH": "/usr/bin:/bin",
        "PYTHONHASHSEED": "0",
        "PYTHONPYCACHEPREFIX": str(cache / "bytecode"),
        "TF_ENABLE_ONEDNN_OPTS": "0",
    }


def compile_natively(cache: Path, *folders: object) -> None:
    """Under emulation this would take many minutes. What is up to date is left alone."""
    script = "import compileall, sys; [compileall.compile_dir(top, quiet=2) for top in sys.argv[1:]]"
    run(PYTHON, "-c", script, *folders, env=base_environment(cache))


def _unpacked(cache: Path, arch: str, package: locks.Package) -> Path:
    def fill(folder: Path) -> None:
        store = Store(Path(_DOWNLOADS).expanduser())
        if not store.has(package.artifact):
            downloader, index = _index()
            downloader.fetch(package.artifact, index.find(package.name, package.file).url, store)
        with zipfile.ZipFile(store.path(package.artifact)) as wheel:
            wheel.extractall(folder)

    return kept(cache / "wheels" / arch, package.name, [package.sha256], fill)


@functools.lru_cache(None)
def _index() -> tuple[Downloader, Index]:
    downloader = Downloader()
    return downloader, Index(downloader)
