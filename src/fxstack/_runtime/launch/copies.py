"""What `--stage` copies to each node: the release, the user's venv, and folders of data."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

from fxstack._core.errors import BadInputError
from fxstack._core.files import children, fingerprint
from fxstack._core.own_release import STAGED_FROM, Release
from fxstack._core.prefix import MANIFEST


@dataclass(frozen=True)
class Copy:
    what: str  # for messages
    source: str  # the same for each version of one folder
    name: str  # of its folder on a node; it changes with the content
    folders: dict[Path, Path]  # each with its place in the copy
    rewritten: list[Path] = field(default_factory=list)  # the files that name folders
    added: dict[Path, bytes] = field(default_factory=dict)
    is_data: bool = False


class Plan:
    def __init__(self, root: Path, release: Release, venv: Path | None, data: Sequence[str]) -> None:
        self.root, self.copies = root, [_of_release(release, root)]
        self._moves = self._targets(self.copies[0])
        if os.path.realpath(release.prefix.current) == os.path.realpath(release.path):
            self._moves[str(release.prefix.current)] = self._moves[str(release.path)]
        if venv:
            self.copies.append(_of_venv(venv, self.copies[0].name))
            self._moves.update(self._targets(self.copies[-1]))
        self.data: dict[str, str] = {}  # each folder without links, and its copy
        for folder in data:
            self.copies.append(_of_data(Path(folder)))
            self.data.update(self._targets(self.copies[-1]))
        names = "|".join(map(re.escape, sorted(self._moves, key=len, reverse=True)))
        self._pattern = re.compile(f"(?<![\\w./+-])(?:{names})(?![\\w.+-])")

    def _targets(self, copy: Copy) -> dict[str, str]:
        return {
            name: str(self.root / copy.name / place)
            for folder, place in copy.folders.items()
            for name in (str(folder), os.path.realpath(folder))
        }

    def moved(self, text: str) -> str:
        """With the copies in place of the release and the venv."""
        return self._pattern.sub(lambda found: self._moves[found[0]], text)

    def moved_argument(self, word: str) -> str:
        """PATH or --option=PATH, if it names staged data. What is not there yet is output, and stays."""
        option, _, value = word.partition("=") if word.startswith("-") else ("", "", word)
        if not value or not os.path.exists(value):
            return word
        path = Path(os.path.abspath(value))
        for parent in (path, *path.parents):
            if os.path.realpath(parent) in self.data:
                copy = Path(self.data[os.path.realpath(parent)], path.relative_to(parent))
                return f"{option}{'=' * bool(option)}{copy}{'/' * value.endswith('/')}"
        return word


def _of_release(release: Release, root: Path) -> Copy:
    inside = Path(release.manifest["arch"], "releases", release.path.name)  # so that it knows itself
    folders, rewritten = {release.path: inside}, _naming_folders(release.path)
    built = release.manifest.get("python", {}).get("built")
    if built:  # its standard library is in the prefix too
        folders[release.prefix.pythons / built] = Path("python")
    if "spack" in release.manifest:
        packages = [Path(each) for each in release.manifest["spack"]["prefixes"]]
        folders.update({each: Path("spack", each.name) for each in packages if each != release.path})
        rewritten.append(release.path / MANIFEST)  # it says where the kernels and their TensorFlow are
    name = fingerprint([str(release.path), release.manifest.get("created"), str(root)])
    return Copy(
        "release", name, name, folders, rewritten, {inside / STAGED_FROM: os.fsencode(release.prefix.root)}
    )


def _of_venv(venv: Path, release_copy: str) -> Copy:
    name = fingerprint([str(venv), release_copy, _listing(venv)])
    return Copy(
        "venv", fingerprint([str(venv), release_copy]), name, {venv: Path("venv")}, _naming_folders(venv)
    )


def _of_data(given: Path) -> Copy:
    if not given.is_dir():
        raise BadInputError(f"--stage-data {given} is not a folder.")
    folder = Path(os.path.realpath(given))
    name = fingerprint([str(folder), _listing(folder, follow_links=True)])
    return Copy(
        f"folder {given}", fingerprint(str(folder)), name, {folder: Path("data", folder.name)}, is_data=True
    )


def _listing(folder: Path, follow_links: bool = False) -> str:
    """Changes when a file does. Python's own caches follow from the rest."""
    entries = []
    for parent, folders, files in os.walk(folder, followlinks=follow_links):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        stats = {
            name: os.stat(os.path.join(parent, name), follow_symlinks=follow_links) for name in sorted(files)
        }
        entries.append([parent, [(name, each.st_size, each.st_mtime_ns) for name, each in stats.items()]])
    return fingerprint(entries)


def _naming_folders(venv: Path) -> list[Path]:
    scripts = [path for path in children(venv / "bin") if not path.is_symlink() and _is_script(path)]
    return [*scripts, venv / "pyvenv.cfg", *venv.glob("lib/python*/site-packages/*.pth")]


def _is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(2) == b"#!"
