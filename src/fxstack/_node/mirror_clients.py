"""Pointing dnf, pip and Spack at a mirror, through files of our own."""

import http.client
import json
import socket
import urllib.request
from pathlib import Path
from typing import List
from urllib.parse import quote, urlsplit

from fxstack._errors import FxstackError
from fxstack._files import holds, write_atomically
from fxstack._node import bundle_tree
from fxstack._node.prefix import Prefix

_REPOSITORY_FILE = Path("/etc/yum.repos.d/fxstack-mirror.repo")
_REPOSITORY = """\
[fxstack-mirror]
name=fxstack's mirror
baseurl={root}/rpms
gpgcheck=1
gpgkey={keys}
proxy=_none_
cost=2000
metadata_expire=60
skip_if_unavailable=1
"""


def mark(prefix: Prefix) -> str:
    return f"# Written by fxstack for {str(prefix.root)!a}.\n"


def is_ours(prefix: Prefix, file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(mark(prefix).encode())


def own_address(_: Prefix, url: str) -> str:
    """The one that the server of `url` sees this host at; empty with no route there. Nothing is sent."""
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((urlsplit(url).hostname, urlsplit(url).port or 80))
            return str(probe.getsockname()[0])
    except (OSError, UnicodeError):
        return ""


def problem(_: Prefix, root: str, identity: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{root}/{bundle_tree.ID}", timeout=20) as answer:
            return "" if answer.read(100) == identity.encode() else "it holds another bundle"
    except (OSError, http.client.HTTPException) as error:
        return str(error)


def write(prefix: Prefix, root: str, check: bool) -> bool:
    folder, host = prefix.root / prefix.arch / "mirror", urlsplit(root).netloc
    pip = f"[global]\nindex-url = {root}/simple\ndisable-pip-version-check = true\n"
    files = {
        folder / "pip.conf": pip + (f"trusted-host = {host}\n" if root.startswith("http:") else ""),
        folder / "mirrors.yaml": json.dumps({"mirrors": {"fxstack-sources": f"{root}/spack/mirror"}}) + "\n",
    }
    if all(holds(file, text.encode()) for file, text in files.items()):
        return False
    if not check:
        with prefix.lock("mirror"):
            prefix.claim(folder)
            folder.mkdir(exist_ok=True)
            for file, text in files.items():
                write_atomically(file, text.encode())
    return True


def add_repository(prefix: Prefix, root: str, keys: List[str], check: bool) -> bool:
    urls = " ".join(f"{root}/{quote(key)}" for key in keys)
    content = (mark(prefix) + _REPOSITORY.format(root=root, keys=urls)).encode()
    if holds(_REPOSITORY_FILE, content):
        return False
    if _REPOSITORY_FILE.exists() and not _REPOSITORY_FILE.read_bytes().startswith(b"# Written by fxstack "):
        raise FxstackError(f"{_REPOSITORY_FILE} exists, and fxstack did not write it. Move it.")
    if not check:
        write_atomically(_REPOSITORY_FILE, content)
    return True


def remove_repository(prefix: Prefix, check: bool) -> List[str]:
    if not is_ours(prefix, _REPOSITORY_FILE):
        return []
    if not check:
        _REPOSITORY_FILE.unlink()
    return [str(_REPOSITORY_FILE)]
