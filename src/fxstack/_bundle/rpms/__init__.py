"""The OS packages with their dependencies and keys, as one dnf repository. Needs neither dnf nor rpm."""

from __future__ import annotations

import json
import re
import tempfile

from fxstack._bundle.request import Part, Request, made
from fxstack._bundle.rpms import distribution, keys, layout, metadata, repository, wanted
from fxstack._bundle.rpms.catalog import Catalog
from fxstack._bundle.rpms.closure import Closure, stays_on_node
from fxstack._bundle.rpms.completeness import gaps
from fxstack._bundle.rpms.dependencies import Capability
from fxstack._bundle.rpms.signatures import Key
from fxstack._core.errors import BadInputError, suggest

__all__ = ["gaps", "gather"]

_MOST_REASONS = 5


def gather(request: Request) -> Part:
    _check(request)
    signers = keys.named(request)
    repositories = repository.find(request)
    request.say(f"Reading the RPM metadata of {', '.join(map(str, repositories))}")
    request.cache.root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=request.cache.root) as spool:
        with metadata.reading("the repositories' metadata", repository.SYNC_AGAIN):
            catalog = Catalog(repositories, request.arch, spool)
            system = distribution.identify(catalog, request.os_release)
            signers = signers or keys.beside(repositories, system)
            closure, names = _resolve(request, catalog, system)
        packages = closure.packages
        items = layout.rpms(request, catalog, system, packages)
        repodata = layout.repodata(catalog, {package: item.sha256 for package, item in zip(packages, items)})
        from_node = closure.from_node()
    items += [made(f"{layout.KEYS}/{name}.asc", text) for name, text in _by_id(signers).items()]
    # No dependency leads to a second version, or to what only some nodes need, so the files are named too.
    files = sorted(item.path for item in items)
    listing = {"format": layout.FORMAT, "wanted": names, "from_node": from_node, "files": files}
    items += [*repodata, made(layout.CLOSURE, json.dumps(listing, indent=1).encode() + b"\n")]
    provides = sorted(filter(closure.has, wanted.known(request)))
    return Part(items, {"distribution": system.name, "release": system.release, "provides": provides})


def _check(request: Request) -> None:
    if not request.rpm_repositories:
        raise BadInputError("RPMs need a repository. Give --rpm-repo a mounted DVD, or a base URL.")
    if not re.fullmatch(r"(\d+(\.\d+)?)?", request.os_release):
        raise BadInputError(f"--os-release is {request.os_release!r}. Give a release such as 8.8.")
    for name in filter(stays_on_node, request.rpm_names):
        raise BadInputError(f"A bundle never upgrades the kernel or glibc. Leave out --rpm {name}.")


def _by_id(signers: list[Key]) -> dict[str, bytes]:
    """Of two copies of a key, the longer has the later subkeys."""
    return {key.ids[0]: key.text for key in sorted(signers, key=lambda key: (len(key.text), key.text))}


def _resolve(
    request: Request, catalog: Catalog, system: distribution.Distribution
) -> tuple[Closure, list[str]]:
    def exists(name: str) -> bool:
        return bool(catalog.providers(Capability(name)))

    compiler = wanted.compiler(request, system.major, exists)
    required = [system.package.name, *wanted.required(request, exists), *compiler]
    optional = wanted.optional(exists)
    closure = Closure(catalog, system)
    closure.walk([*required, *optional])
    lacking = [name for name in dict.fromkeys(required) if not closure.has(name)]
    if lacking:
        reasons = "".join(f"\n  {closure.why_not(name)}" for name in lacking[:_MOST_REASONS])
        unknown = [name for name in request.rpm_names if name in lacking and not exists(name)]
        hint = f" For --rpm {unknown[0]}: {suggest(unknown[0], catalog.versions)}" if unknown else ""
        raise BadInputError(
            f"These repositories of {system} cannot install {', '.join(lacking)}:{reasons}\n"
            f"Give --rpm-repo both BaseOS and AppStream, with their module metadata.{hint}"
        )
    for name in optional:
        if not closure.has(name):
            request.say(f"Warning: left out {name}: {closure.why_not(name)}.")
    if not compiler:
        request.say(
            f"Warning: {system} has no C++ compiler of GCC {request.stack.gcc_minimum} or later here. "
            "The build host needs its own; name it in fxstack_compiler."
        )
    return closure, sorted(filter(closure.has, {*required, *optional}))
