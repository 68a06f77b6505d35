"""The parts that a bundle can hold, and which of them a request means."""

from __future__ import annotations

import importlib
from typing import Iterator, Protocol, Sequence, cast

from fxstack._bundle.request import Part, Request
from fxstack._core.errors import BadInputError, suggest
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import stacks

NAMES = ("rpms", "python", "python-source", "spack", "data", "controller")


class Source(Protocol):
    def gather(self, request: Request) -> Part: ...
    def gaps(self, bundle: Bundle) -> Iterator[str]: ...


def source(name: str) -> Source:
    return cast(Source, importlib.import_module(f"fxstack._bundle.{name.replace('-', '_')}"))


def chosen(request: Request) -> list[str]:
    for name in request.only:
        if name not in NAMES:
            raise BadInputError(f"A bundle has no part {name!r}. {suggest(name, NAMES)}")
    usual = ["spack"] if request.provider == "spack" else ["python", "python-source"]
    names = request.only or [*usual, "data", "controller", *(["rpms"] if request.rpm_repositories else [])]
    if "rpms" in names and not request.rpm_repositories:
        raise BadInputError("RPMs come from repositories that you name. Give each, or a DVD, as --rpm-repo.")
    asked = {
        "rpms": request.rpm_repositories or request.rpm_keys or request.rpm_names or request.os_release,
        "data": request.data_folders,
    }
    for name in asked:
        if asked[name] and name not in names:
            fix = "Add it to --only." if request.only else "Name a repository with --rpm-repo."
            raise BadInputError(f"Some settings are for the part {name}, which is left out. {fix}")
    _check_target(request, names)
    return [name for name in NAMES if name in names]


def _check_target(request: Request, names: Sequence[str]) -> None:
    stack, arch = request.stack, request.arch
    if arch not in stacks.ARCHITECTURES:
        nearest = {"arm64": "aarch64", "a64fx": "aarch64", "amd64": "x86_64"}.get(arch.lower(), arch)
        raise BadInputError(f"{arch!r} is not an architecture. {suggest(nearest, stacks.ARCHITECTURES)}")
    if "python" in names and arch not in stack.platforms:
        raise BadInputError(f"{stack.name} has no wheels for {arch}. Use the provider spack.")
