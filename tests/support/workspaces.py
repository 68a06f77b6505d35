"""A stack's sources, with their archives and git repositories served on loopback."""

from __future__ import annotations

import hashlib
import io
import json
import tarfile
from pathlib import Path

from fxstack._core.artifacts import Store
from fxstack._fetch.download import Downloader
from fxstack._stacks import pins
from tests.support import output, tool, write
from tests.support.web import Server

HTTP = 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive", "http_file")\n'
GIT = 'load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository", "new_git_repository")\n'


def tarball(files: dict[str, str], top: str = "top") -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size, member.mode = len(text.encode()), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def git(folder: Path, *arguments: str) -> str:
    identity = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "protocol.file.allow=always",
    ]
    return output(tool("git"), *identity, *arguments, cwd=folder)


def commit(folder: Path, files: dict[str, str]) -> str:
    for name, text in files.items():
        write(folder / name, text)
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message=Change")
    return git(folder, "rev-parse", "HEAD")


def serve_git(server: Server, folder: Path) -> str:
    """By git's plain-file protocol, which cannot give out a single commit."""
    git(folder, "update-server-info")
    for file in filter(Path.is_file, (folder / ".git").rglob("*")):
        server.routes[f"/{folder.name}/{file.relative_to(folder / '.git')}"] = file.read_bytes()
    server.routes[f"/{folder.name}/info/refs?service=git-upload-pack"] = server.routes[
        f"/{folder.name}/info/refs"
    ]
    return f"{server.url}/{folder.name}"


class Site:
    """A stack's folder, and the server that its sources come from."""

    def __init__(self, folder: Path, server: Server) -> None:
        self.folder, self.server, self.cache = folder / "stack", server, Store(folder / "cache")

    def publish(self, name: str, content: bytes) -> dict[str, str]:
        self.server.routes[f"/{name}"] = content
        return {"url": f"{self.server.url}/{name}", "sha256": hashlib.sha256(content).hexdigest()}

    def archive(self, name: str, files: dict[str, str] | None = None) -> str:
        """Serve an archive, and give the attributes that name it."""
        where = self.publish(f"{name}.tar.gz", tarball(files or {"BUILD": f"# {name}"}))
        urls = [f"{self.server.url}/empty-mirror/{name}.tar.gz", where["url"]]
        return f'urls = {json.dumps(urls)}, sha256 = "{where["sha256"]}", strip_prefix = "top"'

    def source(self, name: str, **record: object) -> Path:
        return write(self.folder / f"sources/{name}.json", json.dumps({"format": 1, **record}))

    def read(self, name: str) -> dict:
        return json.loads((self.folder / f"sources/{name}.json").read_text())

    def pin(self, downloader: Downloader | None = None, arch: str | None = None) -> list[str]:
        return pins.record(self.folder, downloader or Downloader(), self.cache, lambda _: None, arch)
