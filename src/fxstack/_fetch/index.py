"""Finding a locked file in a Python package index (PEP 503), wherever and however pip would."""

from __future__ import annotations

import contextlib
import os
import re
import ssl
import sys
import threading
from html.parser import HTMLParser
from pathlib import Path
from typing import Iterator, NamedTuple
from urllib.parse import parse_qs, unquote, urldefrag, urljoin, urlsplit

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import children
from fxstack._core.proxy import Proxy
from fxstack._fetch.download import Downloader, NotFoundError, without_login
from fxstack._fetch.pip_settings import PipSettings, ask_pip, netrc_login
from fxstack._fetch.transport import Access

_ADDRESS = re.compile(r"file:|https?://([^/?#]*@)?[^/?#@:]*(\]|[\w:]+\])?(:\d+)?(/|$)")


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
        self._known: tuple[PipSettings, Access] | None = None
        self._netrc_problem = ""

    @property
    def url_with_login(self) -> str:
        settings = self._ask()[0]
        if settings.no_index:
            raise BadInputError(
                "This needs a package index, and pip's no-index forbids one. Set PIP_NO_INDEX=0."
            )
        return settings.index_url

    @contextlib.contextmanager
    def environment(self) -> Iterator[dict[str, str]]:
        """The whole environment in which uv or pip reaches this index. Both read ~/.netrc themselves."""
        url, (settings, access) = self.url_with_login, self._ask()
        self._downloader.reach_by(url, access)
        with self._downloader.environment(url) as variables:
            yield {**variables, **({"SSL_CLIENT_CERT": settings.client_cert} if settings.client_cert else {})}

    def explain(self, text: str) -> str:
        """A tool's error, with no password in it, and with advice if the proxy's address may be its cause."""
        settings, access = self._ask()
        return access.routes.redact(text) + access.routes.tls_advice(settings.index_url)

    def links(self, project: str) -> list[Link]:
        """Of the main index alone, so that no other can bring a package of the same name into a lock."""
        return self._links_on(_page(self.url_with_login, project))

    def find(self, project: str, file: str) -> Link:
        """Any of pip's places will do, as the caller knows the file's hash."""
        settings = self._ask()[0]
        indexes = [] if settings.no_index else [settings.index_url, *settings.extra_index_urls]
        places = [*(_page(index, project) for index in indexes), *map(_as_url, settings.find_links)]
        failures = []
        for place in places:
            try:
                for link in self._links_on(place):
                    if link.file == file:
                        return link
            except NotFoundError:
                continue
            except FxstackError as error:
                failures.append(error)
        if failures:
            raise failures[0]
        if settings.no_index:
            raise FxstackError(
                f"pip's no-index forbids a package index, and its find-links do not have {file}. Add it "
                "there, or set fxstack_index_url to an index that has it."
            )
        raise FxstackError(
            f"{' and '.join(map(without_login, places))} {'do' if places[1:] else 'does'} not list {file}. "
            "Add it there, or set fxstack_index_url to an index that has it."
        )

    def _links_on(self, page: str) -> list[Link]:
        if not _ADDRESS.match(page):  # not echoed
            raise BadInputError(
                "The package index must look like https://USER:PASSWORD@HOST/simple, with any / # ? in "
                "the password URL-encoded. Correct fxstack_index_url or pip's index-url."
            )
        if page.startswith("file:"):
            path = Path(unquote(urlsplit(page).path))
            if (path / "index.html").is_file():
                page = (path / "index.html").as_uri()
            elif not path.is_file():
                return [Link(file.name, file.as_uri(), "") for file in children(path)]
        access = self._ask()[1]
        self._downloader.reach_by(page, access)
        try:
            base, content = self._downloader.read(page)
        except FxstackError as error:
            if "HTTP Error 401" in str(error) and self._netrc_problem:
                raise FxstackError(f"{error} {self._netrc_problem}") from None
            raise
        anchors = _Anchors()
        anchors.feed(content.decode("utf-8", "replace"))
        links = []
        for target in anchors.targets:
            url, fragment = urldefrag(urljoin(base, target))
            file = unquote(urlsplit(url).path.rpartition("/")[2])
            links.append(Link(file, url, parse_qs(fragment).get("sha256", [""])[0]))
            self._downloader.reach_by(url, access)
        return links

    def _ask(self) -> tuple[PipSettings, Access]:
        with self._asking:
            if not self._known:
                settings = self._settings()
                self._known = settings, self._access(settings)
            return self._known

    def _settings(self) -> PipSettings:
        settings = ask_pip()
        if self._url:  # it takes the place of pip's addresses, but is reached as pip would reach it
            pip = settings or PipSettings()
            return PipSettings(self._url, proxy=pip.proxy, cert=pip.cert, client_cert=pip.client_cert)
        if not settings:
            raise FxstackError(
                f"Cannot ask pip for its index, as {sys.executable} has no working pip. "
                "Set fxstack_index_url, or run `make setup` and use .venv/bin."
            )
        return settings

    def _access(self, settings: PipSettings) -> Access:
        routes, trust = self._downloader.proxy, self._downloader.trust
        if settings.cert:
            trust.add(settings.cert, "pip's cert")
        if settings.proxy:
            try:
                routes = routes.preferring(Proxy.from_url(settings.proxy)._replace(no_proxy=[]))
            except ValueError:  # not echoed: it may hold a password
                raise BadInputError(
                    "pip's proxy must look like http://USER:PASSWORD@HOST:PORT. Correct or unset it."
                ) from None
        if settings.client_cert:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(settings.client_cert, password="")
            except OSError as error:
                raise BadInputError(
                    f"Cannot use pip's client-cert {settings.client_cert} ({error}). Name a PEM file that "
                    "holds the certificate and its key, with no passphrase."
                ) from None
        pages = (settings.index_url, *settings.extra_index_urls, *settings.find_links)
        plain = any(page.startswith("http:") for page in pages)
        return Access(routes, trust, lambda url: self._login_for(url, plain), settings.client_cert)

    def _login_for(self, url: str, plain: bool) -> tuple[str, str] | None:
        """An HTTPS index cannot have a password sent unencrypted, by a link or a redirect."""
        try:
            return netrc_login(url) if plain or url.startswith("https:") else None
        except BadInputError as error:  # it matters only if a login is wanted
            self._netrc_problem = str(error)
            return None


def _page(index: str, project: str) -> str:
    return f"{index.rstrip('/')}/{project}/"


def _as_url(place: str) -> str:
    return place if re.match("(file|https?):", place) else Path(os.path.expanduser(place)).absolute().as_uri()
