"""The controller's one way to download: through the site's proxy, into a store, checked by hash."""

from __future__ import annotations

import contextlib
import gzip
import os
import shutil
import tempfile
import zlib
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Sequence, TypeVar
from urllib.parse import unquote, urlsplit, urlunsplit

from fxstack._core.artifacts import Artifact, Store
from fxstack._core.errors import FxstackError
from fxstack._core.files import delete, locked, sha256_of, write_atomically
from fxstack._core.proxy import Proxy
from fxstack._core.repositories import apt_exceptions, apt_trust
from fxstack._fetch import retry, transport
from fxstack._fetch.routes import Routes
from fxstack._fetch.transport import RequestError, Response
from fxstack._fetch.trust import Trust

_T = TypeVar("_T")
_PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0)  # seconds between attempts


class NotFoundError(FxstackError):
    """The server answers that it has no such page or file."""


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))


def file_name(url: str) -> str:
    name = urlsplit(url).path.rpartition("/")[2]
    return "source" if name in ("", ".", "..") else name


class _Meter:
    """Counts a byte once, though it may come twice."""

    def __init__(self, report: Callable[[int], None] | None) -> None:
        self._report, self._reached = report, 0

    def reach(self, position: int) -> bool:
        new = position - self._reached
        if new > 0:
            self._reached = position
            if self._report:
                self._report(new)
        return new > 0


class Downloader:
    """Without a proxy setting, the usual http_proxy variables of the environment apply."""

    offline = False

    def __init__(self, proxy: Proxy | None = None, patience: float = 120) -> None:
        setting = Proxy() if self.offline or not proxy else proxy
        self.proxy = Routes(setting, {} if self.offline else os.environ)
        self.patience = patience  # seconds that a server may be silent
        self.trust = Trust(setting.ca_pem, os.environ)
        self._logins: dict[tuple[str, str], tuple[str, str]] = {}
        self._special: dict[tuple[str, str], transport.Access] = {}

    def reach_by(self, url: str, access: transport.Access) -> None:
        """From now on, for the server of `url`. A login in an address still comes first."""
        self._special[transport.server_of(url)] = access

    def _access(self, url: str) -> transport.Access:
        usual = transport.Access(self.proxy, self.trust, lambda _: None)
        access = self._special.get(transport.server_of(url), usual)

        def login_for(address: str) -> tuple[str, str] | None:
            """Each goes to its own server only, also after a redirect."""
            written = self._logins.get(transport.server_of(address))
            return written if written and written[1] else access.login_for(address) or written

        return access._replace(login_for=login_for)

    @contextlib.contextmanager
    def environment(self, *urls: str, ca_files: Sequence[str] = ()) -> Iterator[dict[str, str]]:
        """The whole environment for git, uv or apt to reach `urls` as we would. `ca_files` are its own.

        The proxy's password goes here, as other users can read a command line.
        """
        pem, routes = self.trust.bundle(ca_files), self._access(urls[0]).routes if urls else self.proxy
        with tempfile.TemporaryDirectory(prefix="fxstack-ca-") as folder:
            os.chmod(folder, 0o711)  # noqa: S103 (apt downloads as the user _apt)
            bundle, apt_conf = Path(folder, "ca.pem"), Path(folder, "apt.conf")
            variables = routes.environment(str(bundle) if pem else "", urls)
            for_apt = apt_exceptions(variables.get("no_proxy", "").split(","))
            if pem:
                write_atomically(bundle, pem.encode())
                for_apt += apt_trust(bundle)
            write_atomically(apt_conf, "\n".join([*for_apt, ""]).encode())
            yield {"APT_CONFIG": str(apt_conf), **os.environ, **variables}

    def read(self, url: str) -> tuple[str, bytes]:
        """A page's address after redirects, and its content."""

        def attempt(backoff: retry.Backoff) -> tuple[str, bytes]:
            with self._open(url) as response:
                backoff.answered()
                return response.url, b"".join(response.blocks)

        return self._with_retries(url, attempt)

    def size(self, url: str) -> int | None:
        """How many bytes `url` has. None if the server does not say, or cannot be asked."""

        def by_range(_: retry.Backoff) -> int | None:
            with self._open(url, "0-0") as response:
                return _whole_size(response)

        with contextlib.suppress(FxstackError):
            with contextlib.suppress(OSError), self._open(url, head=True) as response:
                size = _whole_size(response)
                if size:  # some servers answer every HEAD with 0
                    return size
            return self._with_retries(url, by_range)
        return None

    def fetch(
        self,
        artifact: Artifact,
        url: str,
        store: Store,
        gunzip: bool = False,
        again: bool = False,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        """Put `artifact` into `store`, unless it is there by now. `again` proves that `url` gives it.

        What a failed or killed call got is kept for the next. `progress` gets each count of new
        bytes, as `url` serves them, and first the count of those that were kept.
        """
        whole = store.root / "partial" / artifact.sha256
        partial = whole.with_suffix(".gz") if gunzip else whole
        partial.parent.mkdir(parents=True, exist_ok=True)
        with locked(whole.with_suffix(".lock")):
            if not again and store.has(artifact):
                return
            if again:
                delete(partial)
            meter = _Meter(progress)
            meter.reach(_length(partial))
            for last in (False, True):
                pieced = self._save(url, partial, meter, resume=True)
                try:
                    if gunzip:
                        self._unpack(partial, whole, url)
                    store.add(artifact, whole, without_login(url))
                    break
                except FxstackError:
                    delete(partial)
                    if last or not pieced:  # else the earlier piece may be to blame
                        raise
            delete(partial)

    def fetch_unknown(self, url: str, store: Store) -> Artifact:
        """Only to record a hash: whatever `url` gives now."""
        (store.root / "partial").mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=store.root / "partial") as folder:
            partial = Path(folder, "file")
            self._save(url, partial, _Meter(None), resume=False)  # no hash would show a bad joint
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

    def _save(self, url: str, target: Path, meter: _Meter, resume: bool) -> bool:
        """Whether `target` was put together from more than one answer."""
        furthest = _Meter(None)

        def attempt(backoff: retry.Backoff) -> bool:
            with contextlib.ExitStack() as stack:
                response, start = self._open_from(url, _length(target) if resume else 0, stack)
                if response is None:
                    return True
                backoff.answered()
                with target.open("ab" if start else "wb") as file:
                    for block in response.blocks:
                        file.write(block)
                        file.flush()
                        meter.reach(file.tell())
                        if furthest.reach(file.tell()) and resume:
                            backoff.advanced()
                    lacking = (_whole_size(response) or 0) - file.tell()
                if lacking > 0:  # the server limits a range's length
                    raise RequestError(f"{lacking} bytes did not come", curl=retry.PARTIAL_FILE)
                return bool(start)

        return self._with_retries(url, attempt)

    def _open_from(self, url: str, start: int, stack: contextlib.ExitStack) -> tuple[Response | None, int]:
        """An answer that begins at `start`, or else at 0, and which. None if the file ends at `start`."""
        if start:
            try:
                response = stack.enter_context(self._open(url, f"{start}-"))
            except RequestError as error:
                if not error.status or retry.is_transient(error):  # else a proxy may refuse any range
                    raise
                if error.status == 416 and error.headers["Content-Range"] == f"bytes */{start}":
                    return None, start
            else:
                if response.status != 206:
                    return response, 0
                if response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                    return response, start
        return stack.enter_context(self._open(url)), 0

    def _unpack(self, packed: Path, target: Path, url: str) -> None:
        try:
            with gzip.open(packed) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file, 1 << 20)
        except (OSError, EOFError, zlib.error) as error:
            delete(target)
            raise self._failure(url, error) from None

    def _open(self, url: str, byte_range: str = "", head: bool = False) -> ContextManager[Response]:
        """All network access goes through here."""
        parts, bare = urlsplit(url), without_login(url)
        if parts.username:
            self._logins[transport.server_of(url)] = unquote(parts.username), unquote(parts.password or "")
        return transport.request(bare, self._access(url), self.patience, byte_range, head)

    def _with_retries(self, url: str, attempt: Callable[[retry.Backoff], _T]) -> _T:
        backoff = retry.Backoff(_PAUSES)
        while True:
            try:
                return attempt(backoff)
            except OSError as error:
                if not (isinstance(error, RequestError) and backoff.wait_after(error)):
                    raise self._failure(url, error) from None

    def _failure(self, url: str, error: Exception) -> FxstackError:
        routes = self._access(url).routes
        proxy = routes.to(url)
        through = f" through the proxy {proxy.url}" if proxy else ""
        message = f"Cannot download {without_login(url)}{through}: {error}. {retry.fix(str(error), url)}"
        if "private CA" in message:
            message += self.trust.unusable
        if getattr(error, "curl", 0) in (retry.TLS_FAILED, retry.TIMED_OUT):
            message += routes.tls_advice(url)
        kind = NotFoundError if getattr(error, "status", 0) == 404 else FxstackError
        return kind(routes.redact(message))


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _whole_size(response: Response) -> int | None:
    """Of the file, even if `response` holds a part."""
    if response.status == 206:
        size = response.headers.get("Content-Range", "").rpartition("/")[2]
    else:
        size = "" if response.headers["Transfer-Encoding"] else response.headers.get("Content-Length", "")
    return int(size) if size.strip().isdecimal() else None
