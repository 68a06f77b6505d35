"""The list of what bazel may download for a workspace: all that is declared, but for what is skipped."""

from __future__ import annotations

import functools
import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Callable

from fxstack._artifacts import Store
from fxstack._bazel import files, wheels
from fxstack._bazel.origins import Origins
from fxstack._bazel.repository import Repository
from fxstack._bazel.values import UnknownError
from fxstack._bazel.workspace import Workspace
from fxstack._download import Downloader
from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._index import Index, Link
from fxstack._stack import ARCHITECTURES

_MOST_FAILURES_IN_A_ROW = 5  # more means that the network is down


def derive(
    settings: Json,
    workspace: Path,
    bazel: Path,
    version: str,
    downloader: Downloader,
    cache: Store,
    say: Callable[[str], None],
) -> list[Json]:
    """`workspace` and `bazel` are archives of their sources. Each listed address has been tried."""
    origins, links = Origins(downloader, cache, say), functools.lru_cache(None)(Index(downloader).links)
    trees = [files.below(tree, files.top_folder(tree)) for tree in map(files.unpack, (workspace, bazel))]
    environment = settings.get("environment", {})
    found: dict[str, list[str]] = {}  # the architectures that need each entry
    for arch in settings["platforms"]:
        evaluated = Workspace(trees[0], trees[1], version, arch, environment, origins)
        lister = _Lister(evaluated, settings.get("skip", {}), links)
        for entry in lister.entries():
            found.setdefault(json.dumps(entry), []).append(arch)
    every = set(settings["platforms"])
    return [
        {**json.loads(e), **({} if set(a) == every else {"arch": a[0]})} for e, a in sorted(found.items())
    ]


class _Lister:
    def __init__(
        self, workspace: Workspace, skip: dict[str, list[str]], links: Callable[..., list[Link]]
    ) -> None:
        self._workspace, self._links = workspace, links
        (other,) = set(ARCHITECTURES) - {workspace.arch}
        self._skip = [pattern.replace("{other}", other) for patterns in skip.values() for pattern in patterns]

    def entries(self) -> list[Json]:
        try:
            repositories = self._workspace.repositories()
        except UnknownError as error:
            raise FxstackError(f"The workspace is not understood, so no list is made: {error}") from None
        entries: list[Json] = []
        problems, in_a_row = [], 0
        for repository in self._needed(repositories):
            try:
                entries += self._of(repository)
                in_a_row = 0 if repository.downloads else in_a_row
            except FxstackError as error:
                problems.append(f"  {repository.name} (rule:{repository.rule.name}): {error}")
                in_a_row += not isinstance(error, UnknownError)
                if in_a_row == _MOST_FAILURES_IN_A_ROW:
                    break
        if problems:
            fix = 'If the build cannot use a repository, add its name to "skip".'
            raise FxstackError("\n".join(["No list is made, as it would lack these:", *problems, fix]))
        return _merged(entries)

    def _needed(self, repositories: list[Repository]) -> list[Repository]:
        """What is loaded or read is needed, whatever "skip" says; and a rule may read another's files."""
        while True:
            needed = [r for r in repositories if r.loaded or not self._skipped(r.name, f"rule:{r.rule.name}")]
            needed = [repository for repository in needed if self._workspace.may_fetch(repository)]
            if all(repository.ran for repository in needed):
                return needed
            for repository in needed:
                self._workspace.run_rule(repository)

    def _skipped(self, *names: str) -> bool:
        return any(fnmatchcase(name, pattern) for name in names for pattern in self._skip)

    def _of(self, repository: Repository) -> list[Json]:
        if repository.failure and not self._skipped(repository.name, f"rule:{repository.rule.name}"):
            raise repository.failure
        if repository.whole:
            changes = _changes(repository)
            return [{"name": repository.name, **repository.whole, "files": changes}]
        entries: list[Json] = []
        for download in repository.downloads:
            if not download.sha256:
                raise UnknownError(
                    f"it has no checksum for {download.urls[0]}, so bazel would ask the network"
                )
            url = self._workspace.origins.fetch(download)[0]
            ids = {"ids": [download.canonical_id]} if download.canonical_id else {}
            entries.append({"name": repository.name, "url": url, "sha256": download.sha256, **ids})
        for lock in repository.requirements:
            python, arch = self._workspace.environment.get("HERMETIC_PYTHON_VERSION"), self._workspace.arch
            if not python:
                raise UnknownError('it runs pip, and "environment" has no HERMETIC_PYTHON_VERSION')
            for name, hashes in wheels.pinned(lock, python, arch):
                if not self._skipped(f"pip:{name}"):
                    entries += wheels.files(name, hashes, python, arch, self._links)
        return entries


def _changes(repository: Repository) -> dict[str, str | None]:
    """What its rule does to the source: each file's new text, or None if it is deleted."""
    now = repository.files()
    changed = [name for name in now if now[name] != repository.pristine.get(name)]
    return {
        **({} if "WORKSPACE" in now else {"WORKSPACE": ""}),
        **{name: files.text_of(now, name, name) for name in sorted(changed)},
        **dict.fromkeys(sorted(set(repository.pristine) - set(now))),
    }


def _merged(entries: list[Json]) -> list[Json]:
    """One entry for a file that several repositories download."""
    merged: dict[str, Json] = {}
    for entry in entries:
        key = entry["name"] if "files" in entry else entry.get("wheel", "") + entry["sha256"]
        first = merged.setdefault(key, entry)
        if "ids" in entry:
            first["ids"] = sorted({*first.get("ids", ()), *entry["ids"]})
    return list(merged.values())
