"""Turns what bazel fetched into a list's entries: sources that have an address and a hash."""

from __future__ import annotations

import contextlib
import filecmp
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Iterator

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, sha256_of
from fxstack._fetch.download import file_name, without_login
from fxstack._node.bazel import serving
from fxstack._stacks.bazel.logs import Download
from fxstack._stacks.bazel.staging import Stager


class Collector:
    """`work` holds bazel's run, `external` its repositories, and `repositories` is its cache."""

    def __init__(self, stager: Stager, work: Path, external: Path, repositories: Path) -> None:
        self._stager, self._work, self._external, self._repositories = stager, work, external, repositories

    def entries(self, downloads: list[Download], clones: dict[str, Json]) -> list[Json]:
        # bazel looks a download up only by its checksum, so a repository that lacks one is given whole.
        whole = sorted({*clones, *(each.repository for each in downloads if not each.checksum)})
        files: dict[str, Json] = {}
        for download in downloads:
            if download.repository not in whole and self._cached(download).exists():  # some may fail
                source = self._source(download)
                entry = files.setdefault(source["sha256"], {"name": download.repository, **source})
                others = {*entry.pop("mirrors", ()), *_addresses(download)} - {entry["url"]}
                entry.update({"mirrors": sorted(others)} if others else {})
        entries = list(files.values())
        for name in whole:
            own = [download for download in downloads if download.repository == name]
            entries.append(
                self._whole(name, self._from_git(clones[name]) if name in clones else self._from(own))
            )
        for wheel in sorted(self._external.glob("*/*.whl")):  # pip's, which bazel does not log
            if wheel.parent.name not in whole and sha256_of(wheel) not in files:
                project = re.sub(r"[_.]+", "-", wheel.name.partition("-")[0]).lower()
                entries.append(
                    {"name": project, "wheel": wheel.name, "sha256": self._keep(wheel, wheel.name)}
                )
        return sorted({json.dumps(entry): entry for entry in entries}.values(), key=json.dumps)

    def _cached(self, download: Download) -> Path:
        return self._repositories / "content_addressable" / download.checksum / "file"

    def _source(self, download: Download) -> Json:
        first, *others = urls = _addresses(download)
        if download.checksum:
            source = {"url": first, "sha256": self._keep(self._cached(download), file_name(first))}
            return {**source, **({"mirrors": others} if others else {})}
        for url in urls:
            with contextlib.suppress(FxstackError):
                return {
                    "url": url,
                    "sha256": self._stager.downloader.fetch_unknown(url, self._stager.cache).sha256,
                }
        raise FxstackError(f"{first} cannot be downloaded")

    def _keep(self, file: Path, name: str) -> str:
        """In fxstack's cache, so that a bundle or a deployment does not download it again."""
        artifact, copy = Artifact(name, sha256_of(file)), self._work / "copy"
        shutil.copyfile(file, copy)
        self._stager.cache.add(artifact, copy, "bazel")
        return artifact.sha256

    def _from_git(self, rule: Json) -> Iterator[Json]:
        if without_login(rule["remote"]) != rule["remote"] or not re.match(
            r"(https?|git)://", rule["remote"]
        ):
            return
        submodules = bool(rule.get("init_submodules") or rule.get("recursive_init_submodules"))
        part = {"from": rule["strip_prefix"]} if rule.get("strip_prefix") else {}
        yield {"git": rule["remote"], "commit": rule["commit"], "submodules": submodules, **part}

    def _from(self, downloads: list[Download]) -> Iterator[Json]:
        """Each way in which one of its downloads may have become the repository."""
        for download in downloads:
            folder = self._external / download.repository
            output = Path(os.path.relpath(folder / download.output, folder))
            with contextlib.suppress(FxstackError, FileNotFoundError):
                source = self._source(download)
                if not download.extracted:
                    yield {**source, "expand": False, "to": str(output)}
                    yield source  # the rule may have run tar
                    continue
                source.update({"extension": download.extension} if download.extension else {})
                with tempfile.TemporaryDirectory(dir=self._work) as scratch:
                    top = self._stager.unpack(source, Path(scratch, "tree"))
                stripped = Path(download.strip_prefix)
                places = {"from": stripped.relative_to(top)} if stripped.parts else {}
                places["to"] = output if stripped.parts else output / top
                yield {**source, **{key: str(path) for key, path in places.items() if path.parts}}

    def _whole(self, name: str, sources: Iterator[Json]) -> Json:
        """The source that is nearest to what bazel made, with the text files that differ."""
        found, reason = [], "nothing that it fetched has an http or https address that answers"
        for source in sources:
            entry = {"name": name, **source, "files": {}}
            with tempfile.TemporaryDirectory(dir=self._work) as scratch:
                try:
                    stage(self._stager, entry, Path(scratch))
                    serving.assemble(entry, Path(scratch, serving.place_of(entry)), Path(scratch, "plain"))
                    found.append(
                        {**entry, "files": self._changes(Path(scratch, "plain"), self._external / name)}
                    )
                except FxstackError as error:
                    reason = str(error)
        if not found:
            raise FxstackError(f"@{name} has no checksum and cannot be carried whole: {reason}.")
        return min(found, key=lambda entry: len(json.dumps(entry)))

    def _changes(self, plain: Path, made: Path) -> dict[str, str | None]:
        """Each file's new text, or None if the rule deleted it."""
        before, after = _files(plain), _files(made)
        changes: dict[str, str | None] = dict.fromkeys(sorted(before - after))
        for name in sorted(after):
            if name in before and filecmp.cmp(plain / name, made / name, shallow=False):
                continue
            content = (made / name).read_bytes()
            if b"\0" in content or bytes(self._work) in content:
                raise FxstackError(f"its rule made {name}, which is binary or names a path of this host")
            changes[name] = content.decode("utf-8", "surrogateescape")
        return changes


def stage(stager: Stager, entry: Json, source: Path) -> None:
    unpacked = "files" in entry and entry.get("expand", True)
    (stager.unpack if unpacked else stager.copy)(entry, source / serving.place_of(entry))


def _addresses(download: Download) -> list[str]:
    """A list is shared, so it holds no login and names no file of this host."""
    urls = [url for url in download.urls if re.fullmatch(r"https?://[^/@\s]+/\S*", url)]
    if not urls:
        raise FxstackError(f"@{download.repository} has no http or https address without a login")
    return urls


def _files(folder: Path) -> set[str]:
    """Through links, as a rule links to its BUILD file, and to the prefix that it strips from a clone."""
    found: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        above = {path.resolve() for path in (Path(parent), *Path(parent).parents)}
        folders[:] = [
            n
            for n in folders
            if not n.startswith((".git", ".tmp_git")) and Path(parent, n).resolve() not in above
        ]
        found.update(
            os.path.relpath(Path(parent, n), folder)
            for n in names
            if n != ".git" and Path(parent, n).is_file()
        )
    return found
