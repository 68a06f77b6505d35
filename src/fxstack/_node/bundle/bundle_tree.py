"""A bundle as a folder that pip, dnf and Spack read, directly or through a web server."""

import html
import os
import re
from pathlib import Path
from typing import Dict, List
from urllib.parse import quote

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import children, delete, locked
from fxstack._node.bundle.bundle_archive import MANIFEST
from fxstack._node.bundle.reader import Bundle

ID = "bundle-id"
_DISTRIBUTION = re.compile(r"(?:python|controller/wheels|spack/solver)/([^/]+?)-\d[^/]*")


def unpack(bundle: Bundle, folder: Path) -> None:
    """`folder` appears whole or not at all, and readable by everyone."""
    if bundle.archive.damage:
        raise FxstackError(bundle.archive.damage[0])
    folder = Path(os.path.abspath(str(folder)))
    if children(folder) or (os.path.lexists(str(folder)) and not folder.is_dir()):
        raise BadInputError(f"{folder} exists. Name a new or empty folder.")
    partial, lock = (folder.with_name(f".{folder.name}.{end}") for end in ("partial", "lock"))
    mask = os.umask(0o022)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(lock):
            try:
                delete(partial)
                write_files(bundle, {path: partial / path for path in bundle.files})
                _write_index(bundle, partial / "simple")
                (partial / MANIFEST).write_bytes(bundle.archive.manifest_bytes)
                (partial / ID).write_text(bundle.archive.id)
                partial.rename(folder)
            finally:
                delete(partial)
                delete(lock)
    finally:
        os.umask(mask)


def write_files(bundle: Bundle, targets: Dict[str, Path]) -> None:
    for path, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as stream:
            bundle.copy(path, stream)


def write_folder(bundle: Bundle, source: str, folder: Path) -> None:
    write_files(bundle, {path: folder / path[len(source) + 1 :] for path in bundle.under(source)})


def _write_index(bundle: Bundle, folder: Path) -> None:
    """PEP 503."""
    projects: Dict[str, Dict[str, str]] = {}
    for path in bundle.files:
        found = _DISTRIBUTION.fullmatch(path)
        if found:
            links = projects.setdefault(re.sub(r"[-_.]+", "-", found.group(1)).lower(), {})
            links[path.rpartition("/")[2]] = f"../../{quote(path)}#sha256={bundle.files[path].sha256}"
    _write_page(folder, {name: quote(name) + "/" for name in projects})
    for name, links in projects.items():
        _write_page(folder / name, links)


def _write_page(folder: Path, links: Dict[str, str]) -> None:
    lines: List[str] = [f'<a href="{links[text]}">{html.escape(text)}</a><br>\n' for text in sorted(links)]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "index.html").write_text("".join(["<!DOCTYPE html>\n", *lines]), encoding="utf-8")
