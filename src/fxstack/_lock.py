"""A lock: the exact files of a stack on one architecture, by name, version and hash."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from pathlib import Path

from fxstack._artifacts import Artifact
from fxstack._errors import BadInputError
from fxstack._files import fingerprint, read_record, write_record
from fxstack._stack import Stack

_FIELDS = {
    "name": r"[a-z0-9][a-z0-9-]*",
    "version": r"[\w.!+]+",
    "file": r"\w[\w.!+-]*",
    "sha256": r"[0-9a-f]{64}",
    "use": r"run|build|source",
}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    file: str
    sha256: str
    use: str  # run: in the release; build: only to make it; source: compiled into a wheel

    @property
    def artifact(self) -> Artifact:
        return Artifact(self.file, self.sha256)


@dataclass(frozen=True)
class Lock:
    packages: list[Package]

    def used_for(self, *uses: str) -> list[Package]:
        return [package for package in self.packages if package.use in uses]

    def named(self, name: str) -> Package:
        for package in self.packages:
            if package.name == name:
                return package
        raise BadInputError(f"The stack has no {name}. Add it to stack.yml and run `fxstack lock`.")


def path(stack: Stack, arch: str) -> Path:
    return stack.folder / f"lock.{arch}.json"


def _inputs(stack: Stack) -> str:
    return fingerprint(
        [stack.python, stack.glibc, sorted(stack.packages), sorted(stack.build_packages), stack.horovod]
    )


def write(stack: Stack, arch: str, lock: Lock) -> bool:
    packages = [asdict(package) for package in lock.packages]
    return write_record(path(stack, arch), {"arch": arch, "inputs": _inputs(stack), "packages": packages})


def read(stack: Stack, arch: str) -> Lock:
    file = path(stack, arch)
    fix = f"Run: fxstack lock {stack.folder}"
    record = read_record(file)
    if not record:
        raise BadInputError(f"The stack {stack.name} has no lock for {arch}. {fix}")
    if record.get("inputs") != _inputs(stack) or record.get("arch") != arch:
        raise BadInputError(f"{file} was not made from this stack.yml. {fix}")
    try:
        packages = [Package(**entry) for entry in record["packages"]]
        whole = all(re.fullmatch(_FIELDS[key], value) for p in packages for key, value in asdict(p).items())
    except (KeyError, TypeError):
        whole = False
    if not whole:
        raise BadInputError(f"{file} has a malformed entry. {fix}")
    return Lock(packages)
