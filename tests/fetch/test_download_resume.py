"""Downloads that resume, wait, count their bytes and ask for a size."""

from __future__ import annotations

import email.utils
import gzip
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Iterator

import pytest

from fxstack._core.artifacts import Store
from fxstack._core.errors import FxstackError
from fxstack._fetch import download, retry
from fxstack._fetch.download import _PAUSES as REAL_PAUSES
from fxstack._fetch.download import Downloader
from tests.support import artifact_of, wait_for, write
from tests.support.web import Reply, Server

CONTENT = random.Random(0).getrandbits(8 * 4096).to_bytes(4096, "big")
FILE = artifact_of("thing.bin", CONTENT)
WHOLE, HALF = Reply(CONTENT, ranges=True), Reply(CONTENT, ranges=True, cut=True)


def partial(store: Store) -> Path:
    return store.root / "partial" / FILE.sha256


def ranges(server: Server) -> list[str | None]:
    return [headers["Range"] for _, headers in server.requests]


def fetch(server: Server, store: Store, *replies: Reply, **options: bool) -> list[int]:
    """The counts that `progress` got."""
    server.routes["/a"], counts = list(replies), []
    Downloader().fetch(FILE, f"{server.url}/a", store, progress=counts.append, **options)
    assert store.path(FILE).read_bytes() == CONTENT
    assert [path.suffix for path in partial(store).parent.iterdir()] == [".lock"]
    return counts


@pytest.fixture
def waits(monkeypatch: pytest.MonkeyPatch) -> list[float]:
    """The real pauses, noted and not slept."""
    noted: list[float] = []
    monkeypatch.setattr(download, "_PAUSES", REAL_PAUSES)
    monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=noted.append, time=time.time))
    return noted


@pytest.fixture
def stalled() -> Iterator[Reply]:
    end = threading.Event()
    yield Reply(CONTENT, ranges=True, stall=end)
    end.set()


def test_a_dropped_connection_goes_on_where_it_ended(server: Server, store: Store) -> None:
    assert sum(fetch(server, store, HALF, HALF, WHOLE)) == 4096
    assert ranges(server) == [None, "bytes=2048-", "bytes=3072-"]


def test_an_attempt_that_gets_further_costs_no_retry(server: Server, store: Store, waits: list) -> None:
    fetch(server, store, *[HALF] * 10, WHOLE)
    assert waits == [0.5] * 10


def test_a_silent_server_is_left_and_asked_for_the_rest(server: Server, store: Store, stalled: Reply) -> None:
    server.routes["/a"] = [stalled, WHOLE]
    Downloader(patience=1).fetch(FILE, f"{server.url}/a", store)
    assert (store.has(FILE), ranges(server)[-1]) == (True, "bytes=2048-")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_the_next_run_goes_on_after_a_signal(server: Server, store: Store, stalled: Reply, how: int) -> None:
    server.routes["/a"] = [stalled]
    code = (
        "import pathlib, signal, sys; from fxstack._fetch.download import *\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"Downloader().fetch({FILE!r}, sys.argv[1], Store(pathlib.Path(sys.argv[2])))"
    )
    command = [sys.executable, "-c", code, f"{server.url}/a", store.root]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: partial(store).exists() and partial(store).stat().st_size == 2048)
        process.send_signal(how)
    assert not store.has(FILE)
    counts = fetch(server, store, WHOLE)
    assert (counts[0], sum(counts), ranges(server)) == (2048, 4096, [None, "bytes=2048-"])


@pytest.mark.parametrize("status", [503, 403])
def test_a_failed_run_keeps_what_it_got(server: Server, store: Store, status: int) -> None:
    with pytest.raises(FxstackError, match=str(status)):
        fetch(server, store, HALF, Reply(status=status))
    assert partial(store).read_bytes() == CONTENT[:2048]


@pytest.mark.parametrize(
    ("kept", "first", "asked"),
    [
        (CONTENT[:100], Reply(CONTENT), ["bytes=100-"]),
        (CONTENT[:100], Reply(status=416), ["bytes=100-", None]),
        (CONTENT[:100], Reply(status=403), ["bytes=100-", None]),
        (CONTENT[:100], WHOLE.part("bytes=50-"), ["bytes=100-", None]),
        (CONTENT[:100], WHOLE.part("bytes=100-199"), ["bytes=100-", "bytes=200-"]),
        (bytes(100), WHOLE, ["bytes=100-", None]),
        (bytes(4096), WHOLE, ["bytes=4096-", None]),
        (CONTENT + b"more", WHOLE, ["bytes=4100-", None]),
        (CONTENT, WHOLE, ["bytes=4096-"]),
    ],
    ids=["ignored", "416", "refused", "other-range", "short-range", "wrong", "all-wrong", "long", "done"],
)
def test_any_partial_file_and_any_answer_end_in_the_right_file(
    server: Server, store: Store, kept: bytes, first: Reply, asked: list
) -> None:
    write(partial(store), kept)
    counts = fetch(server, store, first, WHOLE)
    assert (ranges(server), counts[0], sum(counts)) == (asked, len(kept), max(len(kept), 4096))


def test_the_fresh_start_resumes_too(server: Server, store: Store) -> None:
    write(partial(store), bytes(100))
    fetch(server, store, WHOLE, HALF, WHOLE)
    assert ranges(server) == ["bytes=100-", None, "bytes=2048-"]


def test_a_wrong_source_gets_one_fresh_start_only(server: Server, store: Store) -> None:
    write(partial(store), CONTENT[:100])
    with pytest.raises(FxstackError, match=r"Refused thing\.bin"):
        fetch(server, store, Reply(bytes(4096), ranges=True))
    assert (ranges(server), partial(store).exists()) == (["bytes=100-", None], False)


def test_a_proof_of_an_address_takes_no_bytes_from_another(server: Server, store: Store) -> None:
    write(partial(store), CONTENT[:100])
    with pytest.raises(FxstackError, match="Refused"):
        fetch(server, store, Reply(bytes(100) + CONTENT[100:], ranges=True), again=True)


def test_a_file_of_unknown_hash_is_never_pieced_together(server: Server, store: Store) -> None:
    server.routes["/thing.bin"] = [Reply(bytes(4096), ranges=True, cut=True), WHOLE]
    assert Downloader().fetch_unknown(f"{server.url}/thing.bin", store) == FILE


@pytest.mark.parametrize("stale", [False, True])
def test_a_compressed_download_resumes(server: Server, store: Store, stale: bool) -> None:
    packed = gzip.compress(CONTENT)
    write(partial(store).with_suffix(".gz"), bytes(100) if stale else packed[:100])
    assert sum(fetch(server, store, Reply(packed, ranges=True), gunzip=True)) == len(packed)
    assert ranges(server) == ["bytes=100-", None][: 1 + stale]


@pytest.mark.parametrize("status", [302, 308])
def test_a_range_follows_a_redirect(server: Server, store: Store, status: int) -> None:
    write(partial(store), CONTENT[:100])
    server.routes["/b"] = [WHOLE]
    fetch(server, store, Reply(status=status, Location="/b"))
    assert ranges(server) == ["bytes=100-"] * 2


def test_pauses_double(server: Server, store: Store, waits: list) -> None:
    with pytest.raises(FxstackError, match="503"):
        fetch(server, store, Reply(status=503))
    assert waits == [0.5, 1, 2, 4, 8]


def test_an_address_that_never_answers_is_reported_soon(waits: list) -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(FxstackError, match=r"Failed to connect.*fxstack_proxy.*https_proxy"):
            Downloader().read(f"http://127.0.0.1:{closed.getsockname()[1]}/a")
    assert waits == [0.5, 1]


@pytest.mark.parametrize(
    ("value", "wait"), [("7", 7), ("0", 0.5), ("86400", 60), ("soon", 0.5), ("-3", 0.5), (30, 30), (-30, 0.5)]
)
def test_retry_after_is_obeyed_within_bounds(
    server: Server, store: Store, waits: list, value: str | int, wait: float
) -> None:
    text = value if isinstance(value, str) else email.utils.formatdate(time.time() + value, usegmt=True)
    fetch(server, store, Reply(status=429, **{"Retry-After": text}), WHOLE)
    assert waits == [pytest.approx(wait, rel=0.3 if value == 30 else 0)]


@pytest.mark.parametrize(
    ("replies", "size", "asked"),
    [
        ([WHOLE], 4096, [None]),
        ([Reply(status=405), WHOLE], 4096, [None, "bytes=0-0"]),
        ([Reply(), Reply(CONTENT)], 4096, [None, "bytes=0-0"]),
        ([Reply()], 0, [None, "bytes=0-0"]),
        (
            [Reply(status=405), Reply(b"a", 206, **{"Content-Range": "bytes 0-0/*"})],
            None,
            [None, "bytes=0-0"],
        ),
        ([Reply(status=404)], None, [None, "bytes=0-0"]),
    ],
    ids=["head", "no-head", "head-says-0", "empty", "not-said", "missing"],
)
def test_the_size_is_asked_for(server: Server, replies: list, size: int | None, asked: list) -> None:
    server.routes["/a"] = list(replies)
    assert (Downloader().size(f"{server.url}/a"), ranges(server)) == (size, asked)


def test_a_local_file_has_a_size_and_progress(tmp_path: Path, store: Store) -> None:
    url, counts = write(tmp_path / "a b", CONTENT).as_uri(), []
    assert (Downloader().size(url), Downloader().size(url + "c")) == (4096, None)
    write(partial(store), bytes(100))
    Downloader().fetch(FILE, url, store, progress=counts.append)
    assert (store.has(FILE), counts) == (True, [100, 3996])
