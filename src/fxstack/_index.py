"""Finding a locked file in a Python package index (PEP 503)."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import threading
from html.parser import HTMLParser
from typing import ContextManager, NamedTuple
from urllib.parse import parse_qs, unquote, urldefrag, urljoin, urlsplit

from fxstack._download import Downloader, without_login
from fxstack._errors import BadInputError, FxstackError

# pip's own parser merges its files, variables and built-in default. Where pip is not installed
# (RHEL's ansible-core), the copy that ensurepip carries answers.
_ASK_PIP = """
import glob, json, os, sys, sysconfig
bundled = sysconfig.get_path("stdlib") + "/ensurepip/_bundled"
for folder in (sysconfig.get_config_var("WHEEL_PKG_DIR"), bundled):
    sys.path += glob.glob(os.path.join(folder, "pip-*.whl")) if folder else []
from pip._internal.commands import create_command
options = create_command("download").parse_args([])[0]
print(json.dumps([options.index_url, options.cert]))
"""


class Link(NamedTuple):
    file: str
    url: str
    sha256: str


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.targets += [value for name, value in attrs if tag == "a" and name == "href" and value]


class Index:
    """The index at `url`, or the one that pip uses on this host."""

    def __init__(self, downloader: Downloader, url: str = "") -> None:
        self._downloader, self._url = downloader, url
        self._asking = threading.Lock()

    @property
    def url_with_login(self) -> str:
        with self._asking:
            self._url = self._url or self._ask_pip()
        return self._url

    def environment(self) -> ContextManager[dict[str, str]]:
        """The whole environment in which uv or pip reaches this index."""
        return self._downloader.environment(self.url_with_login)

    def redact(self, text: str) -> str:
        return self._downloader.proxy.redact(text)

    def _page(self, project: str) -> str:
        return f"{self.url_with_login.rstrip('/')}/{project}/"

    def links(self, project: str) -> list[Link]:
        page = self._page(project)
        if not re.match(r"file:|https?://([^/?#]*@)?[^/?#@:]*(\]|[\w:]+\])?(:\d+)?/", page):  # not echoed
            raise BadInputError(
                "The package index must look like https://USER:PASSWORD@HOST/simple, with any / # ? in "
                "the password URL-encoded. Correct fxstack_index_url or pip's index-url."
            )
        base, content = self._downloader.read(page + "index.html" if page.startswith("file:") else page)
        anchors = _Anchors()
        anchors.feed(content.decode("utf-8", "replace"))
        links = []
        for target in anchors.targets:
            url, fragment = urldefrag(urljoin(base, target))
            file = unquote(urlsplit(url).path.rpartition("/")[2])
            links.append(Link(file, url, parse_qs(fragment).get("sha256", [""])[0]))
        return links

    def find(self, project: str, file: str) -> Link:
        for link in self.links(project):
            if link.file == file:
                return link
        raise FxstackError(
            f"{without_login(self._page(project))} does not list {file}. Add it there, or set "
            "fxstack_index_url to an index that has it."
        )

    def _ask_pip(self) -> str:
        done = subprocess.run([sys.executable, "-c", _ASK_PIP], capture_output=True, text=True, check=False)
        if done.returncode:
            raise FxstackError(
                f"Cannot ask pip for its index, as {sys.executable} has no working pip. "
                "Set fxstack_index_url, or run `make setup` and use .venv/bin."
            )
        url, ca_file = json.loads(done.stdout.splitlines()[-1])
        if ca_file:
            self._downloader.trust(ca_file)
        return str(url)
