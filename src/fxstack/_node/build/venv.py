"""Making a venv from locked wheels in the store, with uv from the same lock and no network."""

import resource
import tempfile
import zipfile
from pathlib import Path
from typing import List

from fxstack._core.artifacts import Artifact, Store
from fxstack._core.files import Json, delete
from fxstack._core.process import Log


class Installer:
    def __init__(self, store: Store, uv: Json, scratch: Path, log: Log) -> None:
        self._store, self._scratch, self._log = store, scratch, log
        self._program = scratch / "uv"
        with zipfile.ZipFile(str(store.require(Artifact.of(uv)))) as wheel:
            member = next(name for name in wheel.namelist() if name.endswith(".data/scripts/uv"))
            self._program.write_bytes(wheel.read(member))
        self._program.chmod(0o700)
        # uv opens files on every core, and may then run out of the usual 1024.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))

    def uv(self, *arguments: object, **variables: str) -> None:
        options = [
            "--no-config",
            "--offline",
            "--no-python-downloads",
            "--cache-dir",
            self._scratch / "cache",
        ]
        variables = {"TMPDIR": str(self._scratch), **variables}
        self._log.run(self._program, *options, *arguments, cwd=self._scratch, **variables)

    def make_venv(self, path: Path, python: str, packages: List[Json]) -> None:
        self.make_empty_venv(path, python)
        self.fill_venv(path, packages)

    def make_empty_venv(self, path: Path, python: str) -> None:
        self.uv("venv", "--no-project", "--python", python, path)

    def fill_venv(self, path: Path, packages: List[Json]) -> None:
        self._install(path, packages)
        delete(path / ".lock")  # uv leaves it writable by all

    def fill_folder(self, folder: Path, venv: Path, packages: List[Json]) -> None:
        """For the venv's Python, but not on its path."""
        self._install(venv, packages, "--target", folder)
        delete(folder / ".lock")

    def drop_cache(self) -> None:
        delete(self._scratch / "cache")

    def _install(self, venv: Path, packages: List[Json], *options: object) -> None:
        if not packages:
            return
        wheels = Path(tempfile.mkdtemp(prefix="wheels-", dir=str(self._scratch)))
        # The hashes are checked here: if uv has one to check, it unpacks that wheel on a single core.
        for artifact in map(Artifact.of, packages):
            (wheels / artifact.file).symlink_to(self._store.require(artifact))
        lines = ["{name}=={version}\n".format(**package) for package in packages]
        (wheels / "locked.txt").write_text("".join(lines), encoding="utf-8")
        # Relative names: uv splits these two options' values at spaces.
        source = ["--no-index", f"--find-links={wheels.name}", f"--requirements={wheels.name}/locked.txt"]
        target = ["--python", venv / "bin" / "python", "--link-mode=hardlink"]
        self.uv("pip", "install", "--no-deps", *source, *target, *options)
