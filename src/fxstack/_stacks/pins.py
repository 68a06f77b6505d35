"""`fxstack pin`: records what a stack's sources/ leave open. See docs/sources.md."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Callable, Iterator

from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, read_record, write_record
from fxstack._fetch import git
from fxstack._fetch.download import Downloader
from fxstack._node.bazel import record as lists
from fxstack._stacks.bazel import analysis
from fxstack._stacks.bazel.staging import Stager
from fxstack._stacks.stacks import ARCHITECTURES, Stack

_CACHE = "~/.cache/fxstack"  # as fxstack_cache_dir, so that a deploy downloads nothing twice
_TEXT = r"\S+"
_URL = r"(https?|ftp|file)://\S+"
_KINDS = {  # by the key that tells them apart: the other keys that are needed, and the one to fill
    "url": ({"version": _TEXT, "url": _URL}, "sha256"),
    "git": ({"version": _TEXT, "git": _TEXT}, "commit"),
    "workspace": ({"workspace": r"[\w.-]+"}, "downloads"),
}
_RECORDED = {"sha256": r"[0-9a-f]{64}", "commit": git.COMMIT}


def main(stack: Stack, arch: str | None) -> int:
    downloader, cache = Downloader(patience=20), Store(Path(_CACHE).expanduser())
    recorded = record(stack.folder, downloader, cache, lambda line: print(line, flush=True), arch)
    if recorded:
        print(f"Recorded {', '.join(recorded)}. Review and keep {stack.folder / 'sources'}.")
    else:
        print(f"Every source of {stack.name} is on record.")
    return 0


def lacking(folder: Path, arch: str | None = None) -> list[str]:
    """The names of the sources that are not on record. Lists come after the sources that they are of."""
    sources = _read(folder)
    names = [
        name for name, s in sources.items() if (_pending(s, arch) if "workspace" in s else None in s.values())
    ]
    return sorted(names, key=lambda name: "workspace" in sources[name])


def record(
    folder: Path, downloader: Downloader, cache: Store, say: Callable[[str], None], arch: str | None = None
) -> list[str]:
    """Record what is lacking, and give its names. Each file is written as soon as it is known."""
    names = lacking(folder, arch)
    for name in names:
        file, sources = folder / "sources" / f"{name}.json", _read(folder)
        source = sources[name]
        say(f"Recording {name}")
        try:
            for found in _findings(name, sources, arch, Stager(downloader, cache), say):
                if read_record(file) != source:
                    raise FxstackError("It changed while it was being recorded. Run this again.")
                source = found
                write_record(file, source)
        except FxstackError as error:
            raise type(error)(f"Cannot record {file}.\n{error}") from None
    return names


def _findings(
    name: str, sources: dict[str, Json], arch: str | None, stager: Stager, say: Callable[[str], None]
) -> Iterator[Json]:
    """The source's record after each step."""
    source = sources[name]
    if "git" in source:
        commit = git.resolve(source["git"], source["ref"], stager.downloader)
        say(f"{source['ref']} is the commit {commit}")
        yield {**source, "commit": commit}
    elif "url" in source:
        yield {**source, "sha256": stager.downloader.fetch_unknown(source["url"], stager.cache).sha256}
    for one in _pending(source, arch) if "workspace" in source else ():
        found = [{**entry, "arch": one} for entry in analysis.record(name, sources, one, stager, say)]
        source = {
            **source,
            "pending": [other for other in lists.pending(source) if other != one],
            "inputs": lists.inputs(source, sources.__getitem__),
            "downloads": [*(source["downloads"] or ()), *found],
        }
        yield source


def _pending(listing: Json, arch: str | None) -> list[str]:
    """This host's first, as the other may be refused."""
    wanted = [one for one in lists.pending(listing) if arch in (None, one)]
    return sorted(wanted, key=lambda one: one != os.uname().machine)


def _read(folder: Path) -> dict[str, Json]:
    files = {file.stem: file for file in sorted(folder.glob("sources/*.json"))}
    sources = {name: read_record(file) for name, file in files.items()}
    for name, source in sources.items():
        problem = _problem(source) or ("workspace" in source and _list_problem(source, sources))
        if problem:
            raise BadInputError(f"{files[name]} {problem}. See docs/sources.md.")
        if "workspace" in source and lists.is_stale(source, sources.__getitem__):
            raise BadInputError(
                f"The list in {files[name]} was recorded from other sources or settings. "
                'Set its "downloads" to null, and run `fxstack pin` again.'
            )
    return sources


def _problem(source: Json) -> str:
    kinds = [kind for kind in _KINDS if kind in source]
    if len(kinds) != 1:
        return f"needs exactly one of {', '.join(_KINDS)}"
    patterns, to_fill = _KINDS[kinds[0]]
    if to_fill not in source:
        return f'needs "{to_fill}", which may be null'
    if source[to_fill] is not None and to_fill in _RECORDED:
        patterns = {**patterns, to_fill: _RECORDED[to_fill]}
    elif to_fill == "commit":
        patterns = {**patterns, "ref": _TEXT}
    for key, pattern in patterns.items():
        if not isinstance(source.get(key), str) or not re.fullmatch(pattern, source[key]):
            return f'has no valid "{key}"'
    stray = [key for key, value in source.items() if value is None and key != to_fill]
    return f'has a null "{stray[0]}", which cannot be recorded' if stray else ""


def _list_problem(listing: Json, sources: dict[str, Json]) -> str:
    def words(value: object) -> bool:
        return isinstance(value, list) and all(isinstance(word, str) for word in value)

    for name in (listing["workspace"], "bazel"):
        if "version" not in sources.get(name, {}):
            return f"needs the source {name}.json beside it"
    platforms, variables = listing.get("platforms"), listing.get("environment", {})
    if not platforms or not words(platforms) or set(platforms) - set(ARCHITECTURES):
        return f'needs "platforms": a list of {" or ".join(ARCHITECTURES)}'
    if not words(listing.get("pending", [])) or set(listing.get("pending", ())) - set(platforms):
        return 'needs "pending" to be a list of its platforms'
    if not isinstance(variables, dict) or not words(list(variables.values())):
        return 'needs "environment" to give a text for each name'
    return "" if isinstance(listing["downloads"], (list, type(None))) else 'has no valid "downloads"'
