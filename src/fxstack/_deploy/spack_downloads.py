"""The controller downloads for Spack, by hash and through the site's proxy, so nodes need no route out."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._deploy import spack_bundle, transfer
from fxstack._deploy.context import Context
from fxstack._fetch import git
from fxstack._stacks.locks import Package
from fxstack._stacks.spack import inputs
from fxstack._stacks.spack import sources as listed


def archive(context: Context, name: str, chosen: Json) -> Artifact:
    if context.bundle:
        artifact, url = spack_bundle.archive(context.bundle, name), ""
    else:
        artifact, url = inputs.archive(name, chosen)
    if not context.cache.has(artifact):
        context.downloader.fetch(artifact, url, context.cache)
    return artifact


def solver(context: Context, python_tag: str) -> list[Artifact]:
    wheels = inputs.solver(python_tag, context.facts["arch"])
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
        return git.archive(entry["git"], entry["commit"], entry["submodules"], downloader, context.cache)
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
