"""The controller downloads for Spack, by hash and through the site's proxy, so nodes need no route out."""

from __future__ import annotations

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from fxstack import _git, _pins
from fxstack._artifacts import Artifact
from fxstack._deploy import spack_inputs, transfer
from fxstack._deploy.context import Context
from fxstack._errors import FxstackError
from fxstack._files import Json, delete, fingerprint, locked
from fxstack._lock import Package


def archive(context: Context, name: str) -> Artifact:
    artifact, url = spack_inputs.archive(name, context.settings)
    if not context.cache.has(artifact):
        context.downloader.fetch(artifact, url, context.cache)
    return artifact


def solver(context: Context) -> list[Artifact]:
    wheels = spack_inputs.solver(context.facts["spack"]["python_tag"], context.facts["arch"])
    return _from_index(context, [{**wheel, "project": wheel["name"]} for wheel in wheels])


def sources(context: Context, downloads: list[Json]) -> dict[str, Artifact]:
    """What describe.py listed, as artifacts by their paths in a Spack mirror."""
    for entry in downloads:
        if not re.fullmatch(
            r"[0-9a-f]{40}" if "git" in entry else r"[0-9a-f]{64}",
            entry.get("commit") or entry.get("sha256") or "",
        ):
            raise FxstackError(
                f"A source of {entry['package']} has no SHA-256 or full commit. Choose a release of it."
            )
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
    artifact = Artifact(urlsplit(entry["urls"][0]).path.rpartition("/")[2] or "source", entry["sha256"])
    failures = []
    for url in entry["urls"]:
        try:
            if not context.cache.has(artifact):
                downloader.fetch(artifact, url, context.cache)
            return artifact
        except FxstackError as error:
            failures.append(str(error))
    raise FxstackError("\n".join([f"No address gave the source of {entry['package']}.", *failures]))


def _recording(context: Context) -> Path:
    """A copy of the stack, where this controller records what the stack lacks. The clone stays clean."""
    stack = context.stack
    return (
        context.cache.root
        / "pins"
        / fingerprint(spack_inputs.texts(stack.folder / "sources", ""))
        / stack.name
    )


def record_sources(context: Context) -> None:
    copy = _recording(context)
    copy.parent.mkdir(parents=True, exist_ok=True)
    with locked(copy.parent / ".lock"):
        if not copy.exists():
            partial = copy.parent / ".partial"
            delete(partial)
            shutil.copytree(context.stack.folder, partial, ignore=shutil.ignore_patterns(".*"))
            partial.rename(copy)
        try:
            _pins.record(copy, context.downloader, context.cache, context.say)
        except FxstackError as error:
            raise FxstackError(
                f"{error}\nSome sources have no checksum or commit on record. If this controller is not "
                f"connected, run `fxstack pin {context.stack.name}` on one that is, and copy the stack here."
            ) from None


def recorded_sources(context: Context) -> dict[str, str]:
    return spack_inputs.texts(_recording(context) / "sources", f"stacks/{context.stack.name}/sources")
