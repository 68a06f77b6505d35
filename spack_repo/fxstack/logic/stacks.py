"""The stacks as the recipes see them: each folder in stacks/ that has a spack.yaml."""

import functools
import os
from pathlib import Path
from typing import List, Optional, Tuple

from fxstack._core import stack_files
from fxstack._core.files import Json, read_record, write_record
from spack_repo.fxstack import CLONE

ARCHITECTURES = ("x86_64", "aarch64")
DEFAULT = "tf2.20"
TENSORFLOW_WHEELS = ("tensorflow", "tensorflow-cpu")


class Stack:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.when = f"stack={self.name}"
        self.settings = _read_yaml(folder / "stack.yml")

    def file(self, name: str) -> Path:
        """A patch or a folder that stack.yml names."""
        return stack_files.locate(self.folder, name, self.folder.parent)

    def locked(self, arch: str) -> List[Json]:
        """Lock entries: name, version, file, sha256 and use (run, build or source)."""
        record = read_record(self.folder / f"spack-lock.{arch}.json")
        record = record or read_record(self.folder / f"lock.{arch}.json")
        return list(record.get("packages", []))

    @property
    def platforms(self) -> List[str]:
        return [arch for arch in ARCHITECTURES if self.locked(arch)]

    def sdist(self, name: str) -> Optional[Json]:
        entries = (entry for arch in self.platforms for entry in self.locked(arch))
        return next((e for e in entries if (e["name"], e["use"]) == (name, "source")), None)

    def source(self, name: str) -> Json:
        """sources/NAME.json, or {}. A null in it is what `fxstack pin` has yet to record."""
        return read_record(self.source_file(name))

    def source_file(self, name: str) -> Path:
        return self.folder / "sources" / f"{name}.json"

    def record_commit(self, name: str, commit: str) -> bool:
        """Unless there is one already, or this clone is another user's."""
        source, file = self.source(name), self.source_file(name)
        if source["commit"] or not os.access(str(file.parent), os.W_OK):
            return False
        return write_record(file, {**source, "commit": commit})

    @property
    def is_vendors(self) -> bool:
        """Whether Spack compiles even NumPy, as Fujitsu's manual does."""
        return bool(self.sdist("numpy"))

    @property
    def tensorflow(self) -> Tuple[int, ...]:
        """The major and minor version."""
        wheels = filter(None, map(self.wheel_version, self.platforms))
        version = next(wheels, None) or self.source("tensorflow")["version"]
        return tuple(map(int, version.split(".")[:2]))

    def wheel_version(self, arch: str) -> str:
        """Of TensorFlow's published wheel; "" if the lock has none."""
        return next(
            (e["version"] for e in self.locked(arch) if e["name"] in TENSORFLOW_WHEELS), ""
        )


@functools.lru_cache(maxsize=None)
def every() -> List[Stack]:
    return [Stack(file.parent) for file in sorted(CLONE.glob("stacks/*/spack.yaml"))]


def named(name: str) -> Stack:
    return next(stack for stack in every() if stack.name == name)


def default() -> str:
    names = [stack.name for stack in every()]
    return DEFAULT if DEFAULT in names else names[0]


def _read_yaml(file: Path) -> Json:
    """Every scalar stays text, so 3.10 is never the number 3.1."""
    try:
        from spack.vendor.ruamel.yaml import YAML
    except ImportError:
        import yaml

        return dict(yaml.load(file.read_bytes(), yaml.BaseLoader))  # noqa: S506
    return dict(YAML(typ="base", pure=True).load(file.read_bytes()))
