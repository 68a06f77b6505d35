"""Pointing dnf, pip and Spack at a mirror, through files of our own."""

import http.client
import json
import socket
import urllib.request
from pathlib import Path
from typing import List
from urllib.parse import urlsplit

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.files import write_atomically
from fxstack._core.prefix import Prefix
from fxstack._node.bundle import bundle_tree

_REPOSITORY_FILE = Path("/etc/yum.repos.d/fxstack-mirror.repo")


def mark(prefix: Prefix) -> str:
    return f"# Written by fxstack for {str(prefix.root)!a}.\n"


def is_ours(prefix: Prefix, file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(mark(prefix).encode())


def own_address(_: Prefix, url: str) -> str:
    """The one that the server of `url` sees this host at; empty with no route there. Nothing is sent."""
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as connection:
            connection.connect((urlsplit(url).hostname, urlsplit(url).port or 80))
            return str(connection.getsockname()[0])
    except (OSError, UnicodeError):
        return ""


def problem(_: Prefix, root: str, identity: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{root}/{bundle_tree.ID}", timeout=20) as answer:
            return "" if answer.read(100) == identity.encode() else "it holds another bundle"
    except (OSError, http.client.HTTPException) as error:
        return str(error)


def write(prefix: Prefix, root: str, check: bool) -> List[Diff]:
    folder, host = prefix.root / prefix.arch / "mirror", urlsplit(root).netloc
    pip = f"[global]\nindex-url = {root}/simple\ndisable-pip-version-check = true\n"
    files = {
        folder / "pip.conf": pip + (f"trusted-host = {host}\n" if root.startswith("http:") else ""),
        folder / "mirrors.yaml": json.dumps({"mirrors": {"fxstack-sources": f"{root}/spack/mirror"}}) + "\n",
    }
    changes = [change for file, text in files.items() for change in diffs.of_file(file, text)]
    if changes and not check:
        with prefix.lock("mirror"):
            prefix.claim(folder)
            folder.mkdir(exist_ok=True)
            for file, text in files.items():
                write_atomically(file, text.encode())
    return changes


def add_repository(prefix: Prefix, content: str, check: bool) -> List[Diff]:
    if _REPOSITORY_FILE.exists() and not _REPOSITORY_FILE.read_bytes().startswith(b"# Written by fxstack "):
        raise FxstackError(f"{_REPOSITORY_FILE} exists, and fxstack did not write it. Move it.")
    changes = diffs.of_file(_REPOSITORY_FILE, mark(prefix) + content)
    if changes and not check:
        write_atomically(_REPOSITORY_FILE, (mark(prefix) + content).encode())
    return changes


def remove_repository(prefix: Prefix, check: bool) -> List[str]:
    if not is_ours(prefix, _REPOSITORY_FILE):
        return []
    if not check:
        _REPOSITORY_FILE.unlink()
    return [str(_REPOSITORY_FILE)]
