"""Making a release: a venv at its final path, marked complete last by its manifest."""

import contextlib
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Dict, Iterator, List

from fxstack._core.artifacts import Artifact
from fxstack._core.files import Json, delete, write_atomically, write_record
from fxstack._core.prefix import IN_USE, MANIFEST, SAMPLE_CODE, Prefix
from fxstack._core.process import Log
from fxstack._node.build.kernel_build import LIBRARY
from fxstack._node.build.venv import Installer
from fxstack._node.release import activation_files, bytecode, history, holds, integrity, releases

_LAUNCHER = """#!/bin/sh
exec {python} -I -m fxstack "$@"
"""


def release(prefix: Prefix, manifest: Json, uv: Json, sources: Dict[str, str]) -> bool:
    def fill(path: Path, log: Log) -> None:
        # Unpacking and hashing leave cores idle, so bytecode is compiled beside both.
        *small, largest = sorted(manifest["packages"], key=lambda package: _size(prefix, package))
        with prefix.scratch("install") as scratch:
            installer = Installer(prefix.store, uv, scratch, log)
            installer.make_empty_venv(path, manifest["python"]["path"])
            with bytecode.compiling(path, [path / "lib", path / SAMPLE_CODE], scratch, log) as compile_new:
                with _meanwhile(_place_samples, installer, path, manifest.get("sample_packages", [])):
                    installer.fill_venv(path, small)
                compile_new()
                installer.fill_venv(path, [largest])
                kernels = manifest.get("kernels") and _place_kernels(prefix, path, manifest["kernels"])
                _furnish(path, manifest, sources)
                compile_new()
                # This sync leaves little for the last one.
                with _meanwhile(installer.drop_cache), _meanwhile(_sync, path, log):
                    known = integrity.without_bytecode(path)
        _seal(path, {**manifest, "kernels": kernels}, log, known)

    return once(prefix, manifest["name"], fill)


def _size(prefix: Prefix, package: Json) -> int:
    file = prefix.store.path(Artifact.of(package))
    return file.stat().st_size if file.exists() else 0


@contextlib.contextmanager
def _meanwhile(work: Callable[..., None], *arguments: object) -> Iterator[None]:
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work, *arguments)
        yield
        done.result()


def _place_samples(installer: Installer, path: Path, packages: List[Json]) -> None:
    for folder, some in by_folder(packages).items():
        installer.fill_folder(path / SAMPLE_CODE / folder, path, some)


def by_folder(packages: List[Json]) -> Dict[str, List[Json]]:
    """A further version of a package gets a subfolder."""
    folders: Dict[str, List[Json]] = {}
    for package in packages:
        again = any(first["name"] == package["name"] for first in folders.get("", []))
        folders.setdefault("{name}-{version}".format(**package) if again else "", []).append(package)
    return folders


def _place_kernels(prefix: Prefix, path: Path, built: Json) -> Json:
    """Returns the manifest's entry: where the library is, and the one TensorFlow that may load it."""
    shutil.copyfile(str(prefix.store.require(Artifact.of(built))), str(path / "lib" / LIBRARY))
    site_packages = next(path.glob("lib/python*/site-packages")).relative_to(path)
    return {**built, "library": f"lib/{LIBRARY}", "tensorflow": f"{site_packages}/tensorflow"}


def once(prefix: Prefix, name: str, fill: Callable[[Path, Log], None]) -> bool:
    """Have `fill` make the release, unless it is there. A failure leaves nothing of it."""
    path = prefix.releases / name
    with prefix.lock(f"install-{prefix.arch}"):
        if name in releases.usable(prefix):
            return False
        prefix.discard(prefix.kernel_record(name))  # of an install that was damaged
        prefix.discard(path)
        if name in history.read(prefix)["proofs"]:
            with history.changing(prefix) as past:
                history.forget(past, name)
        prefix.claim(path)
        holds.accept_venvs(prefix)
        try:
            fill(path, prefix.log("install", f"Installing {name}"))
        except BaseException:
            prefix.discard(path)  # gives a full disk its space back
            raise
    return True


def complete(path: Path, manifest: Json, sources: Dict[str, str], log: Log) -> None:
    """Turn a filled venv into a release."""
    _furnish(path, manifest, sources)
    log.run(
        path / "bin/python", "-I", "-m", "compileall", "-q", *path.glob("lib/python*/site-packages/fxstack")
    )
    _seal(path, manifest, log, {})


def _furnish(path: Path, manifest: Json, sources: Dict[str, str]) -> None:
    python = path / "bin/python"
    site_packages = next(path.glob("lib/python*/site-packages"))
    for name, text in sources.items():
        (site_packages / name).parent.mkdir(exist_ok=True, parents=True)
        (site_packages / name).write_text(text, encoding="utf-8")
    hook = "import fxstack._runtime.startup; fxstack._runtime.startup.prepare({!a})\n".format(
        manifest["environment"]
    )
    (site_packages / "fxstack.pth").write_text(hook, encoding="ascii")
    write_atomically(path / "bin/fxstack", _LAUNCHER.format(python=shlex.quote(str(python))).encode(), 0o755)

    for script in path.glob("bin/*[aA]ctivate*"):  # a venv's own know nothing of MPI
        delete(script)
    for name, text in activation_files.for_release(path, manifest["mpi"]).items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text(text, encoding="utf-8")
    (path / IN_USE).touch()


def _seal(path: Path, manifest: Json, log: Log, known_checksums: Dict[str, str]) -> None:
    if path.parent.name == "releases":  # Spack rewrites its own prefixes when it relocates them
        with _meanwhile(_sync, path, log):
            integrity.record(path, known_checksums)
        manifest = {**manifest, "checksums": integrity.CHECKSUMS, "bytes": integrity.size_of(path)}
    _sync(path, log)  # no power cut may leave a manifest without its files
    write_record(path / MANIFEST, {**manifest, "created": time.time()})


def _sync(path: Path, log: Log) -> None:
    log.run("sync", "--file-system", path)
