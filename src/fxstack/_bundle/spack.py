"""The spack part: Spack, its packages and solver, a source mirror, and signed binaries."""

from __future__ import annotations

import posixpath
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator
from urllib.parse import quote

from fxstack._bundle import spack_solve
from fxstack._bundle.request import Component, Item, Part, Request, from_index, made
from fxstack._bundle.spack_contents import BUILDS, CACHE, LISTING, MIRROR, SOLVER, TOOLS, encode
from fxstack._bundle.spack_gaps import gaps
from fxstack._core.artifacts import Artifact
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json
from fxstack._fetch import git
from fxstack._stacks.spack import builds, inputs, origin, recording, sources

__all__ = ["gaps", "gather"]


def gather(request: Request) -> Part:
    spack_solve.check(request)
    built = _builds(request) if request.built else {}
    described, recorded = _concretize(request)
    tools = {name: _tool(request, name) for name in inputs.TOOLS}
    solver = [
        from_index(request, SOLVER, wheel["name"], wheel["file"].split("-")[1], Artifact.of(wheel))
        for wheel in inputs.solvers(request.arch)
    ]
    mirror = _mirror(request, [*described["downloads"], *described["local_files"]])
    choices = {"site": request.spack_site, "variants": request.spack_variants, "python": request.spack_python}
    listing = {
        **choices,
        "glibc": request.stack.glibc,
        "tools": {name: item.artifact.record() for name, item in tools.items()},
        "solver": [item.artifact.record() for item in solver],
        "packages": sorted({f"{package['name']}@{package['version']}" for package in described["packages"]}),
        "pinned": described["pinned"],
        "sources": [entry for _, entry in mirror],
        "builds": list(built),
    }
    items = [
        *tools.values(),
        *solver,
        *(item for item, _ in mirror),
        *_binaries(request, built),
        *_for_the_stack(request, recorded, tools),
        made(LISTING, encode(listing)),
    ]
    return Part(items, {**choices, "builds": list(built)})


def _concretize(request: Request) -> tuple[Json, dict[str, str]]:
    """First without what the cache has recorded, which must not get into a bundle that has no use for it."""
    described = spack_solve.solve(request, {})
    if not described["unrecorded"]:
        return described, {}
    recording.record(request.stack, request.arch, request.downloader, request.cache, request.say)
    recorded = recording.recorded(request.stack, request.cache)
    described = spack_solve.solve(request, recorded)
    if described["unrecorded"]:
        raise FxstackError(recording.lacking(request.stack, described["unrecorded"]))
    return described, recorded


def _tool(request: Request, name: str) -> Item:
    artifact, url = inputs.archive(name, request.spack_archives)
    pinned = inputs.pinned()["archives"][name]
    version = pinned["version"] if pinned["sha256"] == artifact.sha256 else ""
    component = Component("spack" if name == "spack" else "spack-packages", version, kind="application")
    return Item(f"{TOOLS}/{artifact.file}", artifact.sha256, urls=lambda: [url], component=component)


def _mirror(request: Request, downloads: list[Json]) -> list[tuple[Item, Json]]:
    """Each source, with its entry in the listing."""
    sources.require_hashes(downloads)
    once = {posixpath.normpath(entry["path"]): entry for entry in downloads}
    if request.dry_run:
        uncounted = [path for path, entry in once.items() if "git" in entry and not _cloned(request, entry)]
        if uncounted:
            request.say(f"The size leaves out {len(uncounted)} git sources, which would have to be cloned.")
        once = {path: entry for path, entry in once.items() if path not in uncounted}
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda path: _source(request, path, once[path]), sorted(once)))


def _cloned(request: Request, entry: Json) -> bool:
    return any(request.cache.root.glob(f"artifacts/*/{entry['commit']}.tar.gz"))


def _source(request: Request, path: str, entry: Json) -> tuple[Item, Json]:
    commit: Json = {key: entry[key] for key in ("commit", "submodules") if key in entry}
    if "git" in entry:
        artifact = git.archive(
            entry["git"], entry["commit"], entry["submodules"], request.downloader, request.cache
        )
        file = request.cache.path(artifact)
        item = Item("", artifact.sha256, file.stat().st_size, file=str(file), component=_component(entry))
    elif "project" in entry:
        artifact = sources.artifact(entry)
        item = from_index(request, "", entry["project"], _version_in(artifact.file), artifact)
    else:
        artifact = sources.artifact(entry)
        item = Item("", artifact.sha256, urls=lambda: entry["urls"], component=_component(entry))
    listed = {"path": path, "package": entry["package"], **artifact.record(), **commit}
    return item._replace(path=f"{MIRROR}/{path}", name=artifact.file), listed


def _version_in(file: str) -> str:
    if file.endswith(".whl"):
        return file.split("-")[1]
    return file.rpartition("-")[2].rpartition(".tar" if ".tar" in file else ".")[0]


def _component(entry: Json) -> Component:
    """A resource or a patch has no version of its own."""
    name, version = entry["name"], entry["version"] or entry.get("commit", "")
    return Component(name, version, f"pkg:generic/{quote(name, '')}" + (version and f"@{quote(version, '')}"))


def _for_the_stack(request: Request, recorded: dict[str, str], tools: dict[str, Item]) -> Iterator[Item]:
    stack = request.stack
    given = inputs.texts(stack.folder / "sources", f"stacks/{stack.name}/sources")
    changed = {path: text for path, text in recorded.items() if text != given[path]}
    for path, text in changed.items():
        yield made("stack/" + path.partition("/")[2], text.encode())
    note = origin.note(stack, {name: item.sha256 for name, item in tools.items()}, given, changed)
    yield made(f"stack/{stack.name}/{origin.FILE}", encode(note))


def _builds(request: Request) -> dict[str, Json]:
    found = builds.of(request.cache, request.stack.name, request.arch)
    if not found:
        raise BadInputError(
            f"{request.cache.root} has no Spack build of {request.stack.name} for {request.arch}. Deploy "
            "from this controller first, name its fxstack_cache_dir with --cache-dir, or leave out --built."
        )
    return found


def _binaries(request: Request, built: dict[str, Json]) -> Iterator[Item]:
    store = builds.store(request.cache)
    taken: dict[str, Artifact] = {}
    for release, record in built.items():
        yield made(f"{BUILDS}/{release}.json", encode(record))
        for name, binary in record["binaries"].items():
            artifact = Artifact.of(binary)
            if taken.get(name) == artifact:
                continue
            file = store.path(artifact)
            if not file.is_file():
                raise FxstackError(f"{file} is missing. Delete {builds.path(request.cache, release)}.")
            # Two build hosts sign one package differently, and a cache has one place for it.
            folder = CACHE if taken.setdefault(name, artifact) == artifact else f"{BUILDS}/{release}"
            yield Item(f"{folder}/{name}", artifact.sha256, file.stat().st_size, file=str(file))
