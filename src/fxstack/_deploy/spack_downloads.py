"""The controller downloads for Spack, by hash and through the site's proxy, so nodes need no route out."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from fxstack import _git
from fxstack._artifacts import Artifact
from fxstack._deploy import spack_bundle, transfer
from fxstack._deploy.context import Context
from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._lock import Package
from fxstack._spack import inputs
from fxstack._spack import sources as listed


def archive(context: Context, name: str) -> Artifact:
    if context.bundle:
        artifact, url = spack_bundle.archive(context.bundle, name), ""
    else:
        artifact, url = inputs.archive(name, context.settings["spack_archives"])
    if not context.cache.has(artifact):
        context.downloader.fetch(artifact, url, context.cache)
    return artifact


def solver(context: Context) -> list[Artifact]:
    wheels = inputs.solver(context.facts["spack"]["python_tag"], context.facts["arch"])
    return _from_index(context, [{**wheel, "project": wheel["name"]} for wheel in wheels])


def sources(context: Context, downloads: list[Json]) -> dict[str, Artifact]:
    """What describe.py listed, as artifacts by their paths in a Spack mirror."""
    listed.require_hashes(downloads)
    if context.bundle:
        return spack_bundle.sources(context, context.bundle, downloads)
    context.say(f"Downloading {len(downloads)} sources, unless the controller has them")
    indexed = [entry for entry in downloads if "project" in entry]
    others = [entry for entry in downloads if "project" not in entry]
    with ThreadPoolExecutor(4) as pool:
        found = [*_from_index(context, indexed), *pool.map(lambda entry: _from_url(context, entry), others)]
    return {entry["path"]: artifact for entry, artifact in zip([*indexed, *others], found)}


def _from_index(context: Context, entries: list[Json]) -> list[Artifact]:
    packages = [Package(entry["project"], "", entry["file"], entry["sha256"], "source") for entry in entries]
    transfer.download(context, packages)
    return [package.artifact for package in packages]


def _from_url(context: Context, entry: Json) -> Artifact:
    downloader = context.downloader
    if "git" in entry:
        return _git.archive(entry["git"], entry["commit"], entry["submodules"], downloader, context.cache)
    artifact = listed.artifact(entry)
    failures = []
    for url in entry["urls"]:
        try:
            if not context.cache.has(artifact):
                downloader.fetch(artifact, url, context.cache)
            return artifact
        except FxstackError as error:
            failures.append(str(error))
    raise FxstackError("\n".join([f"No address gave the source of {entry['package']}.", *failures]))
