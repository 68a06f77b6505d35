"""The controller's one way to download: through the site's proxy, into a store, checked by hash."""

from __future__ import annotations

import base64
import contextlib
import gzip
import http.client
import shutil
import ssl
import tempfile
import time
import urllib.error
import urllib.request
import zlib
from pathlib import Path
from typing import IO, Any, Callable, Iterator, TypeVar
from urllib.parse import unquote, urlsplit, urlunsplit

from fxstack._artifacts import Artifact, Store
from fxstack._errors import FxstackError
from fxstack._files import delete, locked, sha256_of
from fxstack._proxy import Proxy

_T = TypeVar("_T")
_PAUSES = (0.5, 2.0)  # seconds between attempts


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))


def file_name(url: str) -> str:
    name = urlsplit(url).path.rpartition("/")[2]
    return "source" if name in ("", ".", "..") else name


class _SiteProxy(urllib.request.ProxyHandler):
    def __init__(self, proxy: Proxy) -> None:
        super().__init__(dict.fromkeys(("http", "https"), proxy.url))
        self._proxy = proxy

    def proxy_open(self, req: urllib.request.Request, proxy: str, type: str) -> None:
        """Not the parent's, which would also obey the environment's no_proxy."""
        if self._proxy.bypasses(urlsplit(req.full_url).hostname or ""):
            return
        if self._proxy.user:
            login = base64.b64encode(f"{self._proxy.user}:{self._proxy.password}".encode()).decode()
            req.add_unredirected_header("Proxy-authorization", f"Basic {login}")
        req.set_proxy(urlsplit(proxy).netloc, "http")


class Downloader:
    """Without a proxy setting, the usual http_proxy variables of the environment apply."""

    offline = False

    def __init__(self, proxy: Proxy | None = None, patience: float = 120) -> None:
        self.proxy, self.patience = proxy or Proxy(), patience  # seconds that a server may be silent
        self._tls = ssl.create_default_context()
        if self.proxy.ca_pem:
            self._tls.load_verify_locations(cadata=self.proxy.ca_pem)
        self._logins = urllib.request.HTTPPasswordMgrWithPriorAuth()

    def trust(self, ca_file: str) -> None:
        self._tls.load_verify_locations(cafile=ca_file)

    def read(self, url: str) -> tuple[str, bytes]:
        """A page's address after redirects, and its content."""
        return self._with_retries(url, lambda response: (response.geturl(), response.read()))

    def fetch(
        self, artifact: Artifact, url: str, store: Store, gunzip: bool = False, again: bool = False
    ) -> None:
        """Put `artifact` into `store`, unless it is there by now. `again` proves that `url` gives it."""
        partial = store.root / "partial" / artifact.sha256
        partial.parent.mkdir(parents=True, exist_ok=True)
        with locked(partial.with_suffix(".lock")):
            if not again and store.has(artifact):
                return
            try:
                self._save(url, partial, gunzip)
                store.add(artifact, partial, without_login(url))
            finally:
                delete(partial)

    def fetch_unknown(self, url: str, store: Store) -> Artifact:
        """Only to record a hash: whatever `url` gives now."""
        (store.root / "partial").mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=store.root / "partial") as folder:
            partial = Path(folder, "file")
            self._save(url, partial)
            with partial.open("rb") as file:
                start = file.read(64).lstrip().lower()
            if not start or start.startswith((b"<!doctype html", b"<html")):
                raise FxstackError(
                    f"{without_login(url)} gave {'a web page' if start else 'nothing'}, not a source. "
                    "Check the address, and whether a proxy wants a login."
                )
            artifact = Artifact(file_name(url), sha256_of(partial))
            store.add(artifact, partial, without_login(url))
        return artifact

    def _save(self, url: str, target: Path, gunzip: bool = False) -> None:
        def save(response: Any) -> None:
            with target.open("wb") as file:
                shutil.copyfileobj(gzip.GzipFile(fileobj=response) if gunzip else response, file, 1 << 20)
            if getattr(response, "length", 0):  # the server hung up early
                raise http.client.IncompleteRead(b"", response.length)

        self._with_retries(url, save)

    @contextlib.contextmanager
    def _open(self, url: str) -> Iterator[IO[bytes]]:
        parts, bare = urlsplit(url), without_login(url)
        if parts.username:
            site = urlunsplit(urlsplit(bare)._replace(path="/", query="", fragment=""))
            user, password = unquote(parts.username), unquote(parts.password or "")
            self._logins.add_password(None, site, user, password, is_authenticated=True)
        opener = urllib.request.build_opener(
            _SiteProxy(self.proxy) if self.proxy.url else urllib.request.ProxyHandler(),
            urllib.request.HTTPSHandler(context=self._tls),
            urllib.request.HTTPBasicAuthHandler(self._logins),
        )
        with opener.open(bare, timeout=self.patience) as response:
            yield response

    def _with_retries(self, url: str, consume: Callable[[Any], _T]) -> _T:
        pauses = list(_PAUSES)
        while True:
            try:
                with self._open(url) as response:
                    return consume(response)
            except (OSError, EOFError, zlib.error, http.client.HTTPException) as error:
                if not pauses or not _may_pass(error):
                    message = f"Cannot download {without_login(url)}: {error}. {_fix(error, url)}"
                    raise FxstackError(self.proxy.redact(message)) from None
            time.sleep(pauses.pop(0))


def _may_pass(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500 or error.code == 429
    cause = getattr(error, "reason", error)
    return isinstance(cause, (ConnectionError, TimeoutError, EOFError, http.client.IncompleteRead))


def _fix(error: Exception, url: str) -> str:
    text = str(error)
    if "Proxy Authentication" in text or "Tunnel connection failed: 40" in text:
        return "Check the user and password in fxstack_proxy."
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return "If a proxy signs with a private CA, set fxstack_proxy.ca_file."
    if "No space left" in text or "quota" in text:
        return "Free space on the controller, or move fxstack_cache_dir."
    if url.startswith("file:"):
        return "Replace that file."
    return "Check the address and the controller's network, or set fxstack_proxy."
