"""What a target would miss in a bundle's spack part. Needs no Spack."""

from __future__ import annotations

import copy
import re
from typing import Iterable, Iterator

from fxstack._bundle import wheels
from fxstack._bundle.spack_contents import BUILDS, CACHE, LISTING, MIRROR, SOLVER, TOOLS, record
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._node.bazel import record as lists
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks.spack import inputs, origin, sources

_AGAIN = "Make the bundle again."
_EL8_PYTHON = "cp36"  # platform-python, which runs Spack there
_TENSORFLOW_WHEELS = ("tensorflow", "tensorflow-cpu")


def gaps(bundle: Bundle) -> Iterator[str]:
    try:
        listing = record(bundle, LISTING)
        record(bundle, f"stack/{bundle.stack}/{origin.FILE}")
        yield from _tools(bundle, listing)
        yield from _sources(bundle, listing)
        yield from _wheels(bundle, listing)
        for release in listing["builds"]:
            yield from _binaries(bundle, release)
    except FxstackError as error:
        yield str(error)
    except (KeyError, TypeError, AttributeError):
        yield f"{LISTING}, or a record that it leads to, is malformed. {_AGAIN}"


def _holds(bundle: Bundle, path: str, artifact: Json) -> bool:
    return path in bundle.files and bundle.files[path].sha256 == artifact["sha256"]


def _absent(bundle: Bundle, path: str, artifact: Json, what: str) -> Iterator[str]:
    if not _holds(bundle, path, artifact):
        yield f"{path} ({what}) {'has another hash' if path in bundle.files else 'is missing'}. {_AGAIN}"


def _tools(bundle: Bundle, listing: Json) -> Iterator[str]:
    for name, what in zip(inputs.TOOLS, ("Spack", "Spack's packages")):
        tool = listing["tools"][name]
        yield from _absent(bundle, f"{TOOLS}/{tool['file']}", tool, what)
    for wheel in listing["solver"]:
        yield from _absent(bundle, f"{SOLVER}/{wheel['file']}", wheel, "Spack's solver")
    files = "\n".join(wheel["file"] for wheel in listing["solver"])
    compiled = f"-{_EL8_PYTHON}-.*_{re.escape(bundle.arch)}"
    for name, tags in {"clingo": compiled, "cffi": compiled, "pycparser": "-any"}.items():
        if not re.search(rf"(?m)^{name}-.*{tags}\.whl$", files):
            yield f"{SOLVER} has no {name} for EL8's own Python on {bundle.arch}. {_AGAIN}"


def _sources(bundle: Bundle, listing: Json) -> Iterator[str]:
    for entry in listing["sources"]:
        what = f"{entry['file']}, a source of {entry['package']}"
        yield from _absent(bundle, f"{MIRROR}/{entry['path']}", entry, what)
    listed = set(map(sources.identity, listing["sources"]))
    packages = {package.partition("@")[0] for package in listing["packages"]}
    by_wheel = "fx-tensorflow-wheel" in packages
    for file, entry in _locked(bundle, by_wheel):
        if entry["sha256"] not in listed:
            yield f"{MIRROR} lacks {entry['file']}, which {file} names. {_AGAIN}"
    names = {*listing["pinned"], *([] if by_wheel else ["bazel", "tensorflow", "tensorflow-downloads"])}
    for name in sorted(names):
        yield from _pinned(bundle, f"stack/{bundle.stack}/sources/{name}.json", listed)


def _locked(bundle: Bundle, by_wheel: bool) -> Iterable[tuple[str, Json]]:
    file = f"stack/{bundle.stack}/spack-lock.{bundle.arch}.json"
    file = file if file in bundle.files else f"stack/{bundle.stack}/lock.{bundle.arch}.json"
    return [(file, entry) for entry in record(bundle, file)["packages"] if is_used(entry["name"], by_wheel)]


def is_used(project: str, by_wheel: bool) -> bool:
    """Whether the recipes take this entry of a lock. They install with pip."""
    return project != "uv" and (by_wheel or project not in _TENSORFLOW_WHEELS)


def _pinned(bundle: Bundle, file: str, listed: set[str]) -> Iterator[str]:
    if file not in bundle.files:
        yield f"{file} is missing. {_AGAIN}"
        return
    source = record(bundle, file)
    entries = lists.downloads(source, bundle.arch) if "workspace" in source else [source]
    if entries is None or None in source.values():
        yield f"{file} has no checksum, commit or list on record. {_AGAIN}"
        return
    for entry in entries:
        if sources.identity(entry) not in listed:
            what = entry.get("wheel") or entry.get("name") or f"version {entry['version']}"
            yield f"{MIRROR} lacks {what}, which {file} names. {_AGAIN}"


def _wheels(bundle: Bundle, listing: Json) -> Iterator[str]:
    """A mirror names its files by hash, and a wheel is judged by its name too."""
    named = copy.copy(bundle)
    named.files = {path: bundle.files[path] for path in bundle.under(SOLVER)}
    for entry in listing["sources"]:
        path = f"{MIRROR}/{entry['path']}"
        if entry["file"].endswith(".whl") and _holds(bundle, path, entry):
            named.files[f"{MIRROR}/{entry['package']}/{entry['file']}"] = bundle.files[path]
    yield from wheels.problems(named, list(named.files), listing["glibc"])


def _binaries(bundle: Bundle, release: str) -> Iterator[str]:
    file = f"{BUILDS}/{release}.json"
    if file not in bundle.files:
        yield f"{file} is missing. {_AGAIN}"
        return
    for name, binary in record(bundle, file)["binaries"].items():
        if not _holds(bundle, f"{BUILDS}/{release}/{name}", binary):
            yield from _absent(bundle, f"{CACHE}/{name}", binary, f"a binary of {release}")
