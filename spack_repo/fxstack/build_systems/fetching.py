"""A way to fetch that Spack lacks: by the pages of a package index."""

import os
from typing import Any, List
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from spack_repo.builtin.build_systems.python import PythonPackage

import spack.util.web
from spack.error import FetchError
from spack.fetch_strategy import URLFetchStrategy


class _Project(PythonPackage):
    pypi = "project/file"


# Declared URLs never vary; PIP_INDEX_URL takes this part's place when a file is fetched.
INDEX = _Project.list_url.replace("project/", "")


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


def by_index(stages: Any) -> Any:
    """Have those of a package's stages that name INDEX fetch from it."""
    for stage in stages:
        old: Any = getattr(stage, "default_fetcher", None)  # a developer's own tree has none
        if getattr(old, "url", "").startswith(INDEX) and not isinstance(old, FromIndex):
            fetcher = FromIndex(url=old.url, sha256=old.digest, expand=old.expand_archive)
            fetcher.stage, stage.search_fn = stage, None
            stage.fetcher = stage.default_fetcher = fetcher
    return stages
