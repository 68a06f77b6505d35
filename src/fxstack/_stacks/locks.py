"""A lock: the exact files of a stack on one architecture, by name, version and hash."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from pathlib import Path

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import BadInputError
from fxstack._core.files import fingerprint, read_record, write_record
from fxstack._stacks.stacks import Stack

_FIELDS = {
    "name": r"[a-z0-9][a-z0-9-]*",
    "version": r"[\w.!+]+",
    "file": r"\w[\w.!+-]*",
    "sha256": r"[0-9a-f]{64}",
    "use": r"run|build|source|sample",
}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    file: str
    sha256: str
    # run: in the release; build: only to make it; source: compiled into a wheel; sample: in share/samples
    use: str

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


def path(stack: Stack, arch: str, provider: str = "wheel") -> Path:
    """Without a `spack` section, both providers read one lock."""
    return stack.folder / f"{'spack-' if provider == 'spack' and stack.spack else ''}lock.{arch}.json"


def _inputs(stack: Stack, provider: str) -> str:
    source = stack.spack if provider == "spack" and stack.spack else stack
    inputs: list[object] = [stack.python, stack.glibc, sorted(source.packages), sorted(source.build_packages)]
    inputs.append(stack.horovod)
    # Optional keys count only where they are used, so that locks from before them stay current.
    inputs += [sorted(stack.overrides)] if stack.overrides else []
    inputs += [stack.spack.packages, stack.spack.from_git] if stack.spack else []
    inputs += [stack.sample_packages] if stack.sample_packages and source is stack else []
    return fingerprint(inputs)


def write(stack: Stack, arch: str, lock: Lock, provider: str = "wheel", base: str = "") -> bool:
    """`base` names the lock that this one extends."""
    packages = [asdict(package) for package in lock.packages]
    record = {"arch": arch, "inputs": _inputs(stack, provider), "packages": packages}
    return write_record(path(stack, arch, provider), {**record, "base": base} if base else record)


def is_current(stack: Stack, arch: str, base: str) -> bool:
    record = read_record(path(stack, arch))
    return (record.get("inputs"), record.get("base")) == (_inputs(stack, "wheel"), base)


def read(stack: Stack, arch: str, provider: str = "wheel") -> Lock:
    file = path(stack, arch, provider)
    fix = f"Run: fxstack lock {stack.folder}"
    record = read_record(file)
    if not record:
        raise BadInputError(f"The stack {stack.name} has no lock for {arch}. {fix}")
    if record.get("inputs") != _inputs(stack, provider) or record.get("arch") != arch:
        raise BadInputError(f"{file} was not made from this stack.yml. {fix}")
    try:
        packages = [Package(**entry) for entry in record["packages"]]
        whole = all(re.fullmatch(_FIELDS[key], value) for p in packages for key, value in asdict(p).items())
    except (KeyError, TypeError):
        whole = False
    if not whole:
        raise BadInputError(f"{file} has a malformed entry. {fix}")
    return Lock(packages)


def versions(file: Path) -> dict[str, str]:
    """Those that the resolver chose for a lock, which may be stale or absent."""
    entries = read_record(file).get("packages", [])
    return {
        e["name"]: e["version"] for e in entries if {"name", "version"} <= set(e) and e.get("use") != "sample"
    }


def changes(before: dict[str, str], after: dict[str, str]) -> list[str]:
    lines = []
    for name in sorted({*before, *after}):
        if name not in before:
            lines.append(f"added {name} {after[name]}")
        elif name not in after:
            lines.append(f"removed {name} {before[name]}")
        elif before[name] != after[name]:
            lines.append(f"changed {name} from {before[name]} to {after[name]}")
    return lines
