"""The files that pip would take for a workspace's lock, on a Linux that need not be this one."""

from __future__ import annotations

import re
from typing import Callable, Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from fxstack._bazel.values import UnknownError
from fxstack._files import Json
from fxstack._index import Link


def pinned(lock: str, python: str, arch: str) -> Iterator[tuple[str, set[str]]]:
    """Each project that the platform needs, with its hashes."""
    machine = {
        "platform_machine": arch,
        "sys_platform": "linux",
        "platform_system": "Linux",
        "os_name": "posix",
    }
    machine.update(python_version=python, python_full_version=f"{python}.0")
    for line in re.sub(r"(?m)(^|\s)#.*", "", lock).replace("\\\n", " ").splitlines():
        if not line.strip() or re.match(r"\s*(-i|--(extra-)?index-url|-f|--find-links)\b", line):
            continue
        hashes = set(re.findall(r"--hash=sha256:([0-9a-f]{64})", line))
        try:
            requirement = Requirement(line.partition("--hash")[0].strip())
        except InvalidRequirement:
            raise UnknownError(f"its lock has the line {line.strip()!r}") from None
        if not hashes:
            raise UnknownError(f"its lock has no hash for {requirement.name}")
        if not requirement.marker or requirement.marker.evaluate(machine):
            yield canonicalize_name(requirement.name), hashes


def files(
    name: str, hashes: set[str], python: str, arch: str, links: Callable[[str], list[Link]]
) -> list[Json]:
    """Every wheel that fits, as the build host's glibc decides among them; else the sdist."""
    locked = [
        link for link in links(name) if link.sha256 in hashes and re.fullmatch(r"\w[\w.!+-]*", link.file)
    ]
    chosen = [link for link in locked if link.file.endswith(".whl") and _fits(link.file, python, arch)]
    chosen = chosen or [link for link in locked if not link.file.endswith(".whl")]
    if not chosen:
        raise UnknownError(f"the index has no locked file of {name} for Python {python} on {arch}")
    return [{"name": name, "wheel": link.file, "sha256": link.sha256} for link in chosen]


def _fits(file: str, python: str, arch: str) -> bool:
    pythons, abi, platforms = (tag.split(".") for tag in file[: -len(".whl")].split("-")[-3:])
    minor = int(python.split(".")[1])
    older = [f"cp3{number}" for number in range(minor + 1)]
    by_abi = {older[-1]: older[-1:], "abi3": older, "none": ["py3", f"py3{minor}", older[-1]]}
    runs = any(set(pythons) & set(by_abi.get(tag, ())) for tag in abi)
    return runs and any(re.fullmatch(rf"any|manylinux\w*_{arch}", tag) for tag in platforms)
