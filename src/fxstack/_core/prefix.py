"""The layout of a prefix, and the ledger of what fxstack wrote there."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import ContextManager, Iterator, List, Tuple

from fxstack._core.artifacts import Store
from fxstack._core.errors import FxstackError
from fxstack._core.files import children, delete, fingerprint, locked, read_record, write_record
from fxstack._core.process import Log

STATE = ".fxstack"
MANIFEST = "manifest.json"  # in a release; it is written last
IN_USE = "etc/in-use"  # in a release; its jobs lock it: see _runtime/holding.py
NODE_STATE = Path("/var/lib/fxstack")  # what is one node's own, whatever prefix it uses
SAMPLE_CODE = "share/samples"  # in a release, off Python's path: see _runtime/samples/garden.py


class Prefix:
    def __init__(self, root: Path, arch: str) -> None:
        self.root, self.arch = root, arch
        self.state = root / STATE
        self.store = Store(self.state)
        self.history = self.state / f"history-{arch}.json"
        self.releases = root / arch / "releases"
        self.current = root / arch / "current"
        self.pythons = root / arch / "python"
        self.spack = root / arch / "spack"
        self.generation = self.state / f"generation-{arch}.json"
        self.nodes = self.state / f"nodes-{arch}.json"
        self.holds = self.state / "holds"
        self.stacks = root / arch / "stacks"
        self.modules_link = root / "modulefiles" / "fxstack"
        self.modules = root / "share" / "fxstack" / "modules"
        self.modulefile = root / "share" / "fxstack" / "modulefile"
        self.data = root / "share" / "fxstack" / "data"

    @classmethod
    def at(cls, path: str, arch: str = "") -> "Prefix":
        """The prefix that a setting names for this user; "" is the default."""
        default = "/opt/fxstack" if os.geteuid() == 0 else "~/.local/opt/fxstack"
        root = os.path.expanduser(path or default)
        if root.startswith("~"):
            raise FxstackError(f"fxstack_prefix is {path}, but there is no such user. For your home, use ~/.")
        return cls(Path(os.path.normpath(root)), arch or os.uname().machine)

    def kernel_record(self, release: str) -> Path:
        """Beside the release, since that never changes and the choice of kernels may."""
        return self.root / self.arch / "kernels" / f"{release}.json"

    def create(self) -> None:
        if children(self.state) and not (self.state / "ledger").is_dir():
            raise FxstackError(f"{self.state} exists, and fxstack did not write it. Move it.")
        made = [folder for folder in (self.root, *self.root.parents) if not folder.exists()]
        for name in ("ledger", "locks"):
            (self.state / name).mkdir(parents=True, exist_ok=True)
        for folder in made:
            self._enter(folder, "folder")

    def lock(self, name: str) -> ContextManager[None]:
        self.create()
        return locked(self.state / "locks" / name)

    def log(self, name: str, job: str) -> Log:
        return Log(self.log_file(name), job)

    def log_file(self, name: str) -> Path:
        return self.state / "logs" / f"{name}-{self.arch}.log"

    def claim(self, path: Path) -> None:
        """Enter `path` in the ledger before it is written. What is there already is never taken over."""
        if self.owns(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            return
        if os.path.lexists(str(path)):
            raise FxstackError(
                f"{path} exists, and fxstack did not write it. Move it, or use another prefix."
            )
        self.create()
        for folder in reversed(path.parents):
            if not folder.exists():
                self._enter(folder, "folder")
                folder.mkdir(exist_ok=True)
        self._enter(path, "tree")

    def owns(self, path: Path) -> bool:
        return read_record(self._entry(path)).get("kind") == "tree"

    def discard(self, path: Path) -> None:
        if self.owns(path):
            delete(path / MANIFEST if path.is_dir() and not path.is_symlink() else path)
            delete(path)  # after the manifest, so that a half-deleted release never looks complete
            delete(self._entry(path))

    def ledger(self) -> List[Tuple[str, Path]]:
        """("tree", all ours) and ("folder", made by us and maybe shared) entries, deepest first."""
        records = [read_record(file) for file in children(self.state / "ledger") if file.suffix == ".json"]
        entries = [(record["kind"], Path(os.path.normpath(self.root / record["path"]))) for record in records]
        return sorted(entries, key=lambda entry: entry[1], reverse=True)

    @contextlib.contextmanager
    def scratch(self, job: str, parent: str = "") -> Iterator[Path]:
        """A private folder for `job`, whose lock the caller holds. Sweeps what a killed run left."""
        folder = Path(parent) if parent else self.state
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"fxstack-{job}-{fingerprint([str(self.root), self.arch])}-"
        for leftover in folder.glob(stem + "*"):
            if leftover.lstat().st_uid == os.geteuid():
                delete(leftover)
        made = Path(tempfile.mkdtemp(prefix=stem, dir=str(folder)))
        try:
            yield made
        finally:
            delete(made)

    def _entry(self, path: Path) -> Path:
        return self.state / "ledger" / f"{fingerprint(os.path.relpath(path, self.root))}.json"

    def _enter(self, path: Path, kind: str) -> None:
        write_record(self._entry(path), {"kind": kind, "path": os.path.relpath(path, self.root)})
