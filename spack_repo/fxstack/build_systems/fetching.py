"""Two ways to fetch that Spack lacks: by a package index, and not at all."""

import os
from typing import Any, List
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from spack_repo.builtin.build_systems.python import PythonPackage

import spack.util.web
from spack.error import FetchError
from spack.fetch_strategy import URLFetchStrategy


class _Project:
    pypi = "project/file"


# Declared URLs never vary; PIP_INDEX_URL takes this part's place when a file is fetched.
INDEX = PythonPackage.__dict__["list_url"].callback(_Project).replace("project/", "")


def index_url(project: str, file: str) -> str:
    return f"{INDEX}{project}/{file}"


class FromIndex(URLFetchStrategy):
    """Locks hold no URLs, and only the project's page in an index says where a file is."""

    @property
    def candidate_urls(self) -> List[str]:
        project, file = self.url[len(INDEX) :].split("/")
        page = f"{(os.environ.get('PIP_INDEX_URL') or INDEX).rstrip('/')}/{project}/"
        if "@" in page:  # Spack would print it
            raise FetchError("PIP_INDEX_URL holds a login. Unset it, or use a Spack mirror.")
        page += "index.html" if page.startswith("file:") else ""
        base, _, response = spack.util.web.read_from_url(page)
        anchors = spack.util.web.LinkParser()
        anchors.feed(response.read().decode("utf-8", "replace"))
        links = [urldefrag(urljoin(base, link))[0] for link in anchors.links]
        found = [link for link in links if unquote(urlsplit(link).path).endswith("/" + file)]
        if not found:
            raise FetchError(f"{page} does not list {file}. Set PIP_INDEX_URL to another index.")
        return found


class Refused(URLFetchStrategy):
    def __init__(self, reason: str, **options: Any) -> None:
        super().__init__(**options)
        self.reason = reason

    def fetch(self) -> None:
        raise FetchError(self.reason)


def replace_fetcher(stage: Any, fetcher: Any) -> None:
    fetcher.stage = stage
    stage.fetcher = stage.default_fetcher = fetcher
    stage.search_fn = None
