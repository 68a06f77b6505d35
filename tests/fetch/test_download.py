"""Downloads into a store, and finding files in an index."""

from __future__ import annotations

import base64
import gzip
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fxstack._core.artifacts import Store
from fxstack._core.errors import FxstackError
from fxstack._core.proxy import Proxy
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from tests.support import artifact_of, mode, script, stock, tool, wheel, write
from tests.support.web import Reply, Server

CONTENT = bytes(range(256)) * 40
FILE = artifact_of("thing-1.0.whl", CONTENT)


def kept(store: Store) -> list[Path]:
    return [path for path in store.root.rglob("*") if path.is_file() and path.stat().st_size]


def basic(login: str) -> str:
    return "Basic " + base64.b64encode(login.encode()).decode()


def test_a_file_is_stored_by_hash_and_fetched_once(server: Server, store: Store) -> None:
    server.routes["/a"] = CONTENT
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Downloader().fetch(FILE, f"{server.url}/a", store), range(4)))
    assert kept(store) == [store.root / "artifacts" / FILE.sha256 / FILE.file]
    assert (store.require(FILE).read_bytes(), mode(store.path(FILE))) == (CONTENT, 0o644)
    assert len(server.requests) == 1


def test_a_wrong_hash_is_refused_by_name_and_nothing_is_kept(server: Server, store: Store) -> None:
    server.routes["/a"] = b"<html>Please log in</html>"
    with pytest.raises(FxstackError, match=f"Refused {FILE.file} from {server.url}/a.*{FILE.sha256}"):
        Downloader().fetch(FILE, f"{server.url_as('me:hunter2')}/a", store)
    assert kept(store) == []


def test_a_damaged_copy_is_not_trusted_and_is_fetched_again(server: Server, store: Store) -> None:
    write(store.path(FILE), CONTENT[:-1])
    with pytest.raises(FxstackError, match=f"{FILE.file} is missing or damaged"):
        store.require(FILE)
    server.routes["/a"] = CONTENT
    Downloader().fetch(FILE, f"{server.url}/a", store)
    assert store.path(FILE).read_bytes() == CONTENT


def test_a_build_is_recalled_only_while_it_is_whole(store: Store) -> None:
    assert store.recall("key") is None
    store.remember("key", stock(store, FILE.file, CONTENT))
    assert store.recall("key") == FILE
    write(store.path(FILE), "rot")
    assert store.recall("key") is None


@pytest.mark.parametrize(
    "fault", [Reply(status=503), Reply(status=429), Reply(CONTENT, cut=True)], ids=["503", "429", "cut"]
)
def test_a_transient_error_is_retried(server: Server, store: Store, fault: Reply) -> None:
    server.routes["/a"] = [fault, fault, Reply(CONTENT)]
    Downloader().fetch(FILE, f"{server.url}/a", store)
    assert store.has(FILE)


def test_a_compressed_download_that_is_cut_short_is_retried(server: Server, store: Store) -> None:
    packed = gzip.compress(CONTENT)
    server.routes["/a.gz"] = [Reply(packed, cut=True), Reply(packed)]
    Downloader().fetch(FILE, f"{server.url}/a.gz", store, gunzip=True)
    assert store.has(FILE)


@pytest.mark.parametrize(
    ("fault", "attempts"),
    [(Reply(status=404), 1), (Reply(status=403), 1), (Reply(status=500), 6), (Reply(CONTENT, cut=True), 6)],
    ids=["404", "403", "500", "cut"],
)
def test_a_lasting_fault_names_the_address_without_its_login(
    server: Server, store: Store, fault: Reply, attempts: int
) -> None:
    server.routes["/a"], url = [fault], f"{server.url_as('me:hunter2')}/a"
    with pytest.raises(FxstackError, match=f"Cannot download {server.url}/a") as caught:
        Downloader().fetch(FILE, url, store)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert (len(server.requests), store.has(FILE)) == (attempts, False)


def test_a_login_is_sent_to_its_own_server_only(server: Server) -> None:
    with Server() as other:
        server.routes["/a"] = [Reply(status=302, Location=f"{other.url}/b")]
        other.routes["/b"] = CONTENT
        assert Downloader().read(f"{server.url_as('me:p%40ss')}/a") == (f"{other.url}/b", CONTENT)
    assert server.requests[0][1]["Authorization"] == basic("me:p@ss")
    assert other.requests[0][1]["Authorization"] is None


def test_a_private_ca_is_trusted_only_once_it_is_named(secure: Server, certificates: Path) -> None:
    secure.routes["/a"] = CONTENT
    with pytest.raises(FxstackError, match=r"set fxstack_proxy\.ca_file"):
        Downloader().read(f"{secure.url}/a")
    proxy = Proxy.from_setting({"ca_file": str(certificates / "ca.pem")})
    assert Downloader(proxy).read(f"{secure.url}/a")[1] == CONTENT


@pytest.mark.parametrize("password", ["plain", "p@ss:w/rd#?", "100% 'sure'", "合言葉"])
def test_downloads_go_through_the_proxy_with_its_password(server: Server, password: str) -> None:
    with Server() as proxy:
        proxy.routes[f"{server.url}/a"] = CONTENT
        downloader = Downloader(Proxy(proxy.url, "DOM\\me", password, ["example.invalid"]))
        assert downloader.read(f"{server.url}/a")[1] == CONTENT
    assert proxy.requests[0][1]["Proxy-Authorization"] == basic(f"DOM\\me:{password}")
    assert server.requests == []


def test_the_setting_wins_over_the_environments_no_proxy(
    server: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("no_proxy", "*")
    with Server() as proxy:
        proxy.routes[f"{server.url}/a"] = CONTENT
        assert Downloader(Proxy(proxy.url, no_proxy=[])).read(f"{server.url}/a")[1] == CONTENT


def test_a_host_in_no_proxy_is_reached_directly(server: Server) -> None:
    server.routes["/a"] = CONTENT
    with Server() as proxy:
        assert Downloader(Proxy(proxy.url)).read(f"{server.url}/a")[1] == CONTENT
    assert proxy.requests == []


def test_a_refused_proxy_password_is_named_but_not_shown(server: Server) -> None:
    with Server() as proxy:
        proxy.routes[f"{server.url}/a"] = [Reply(status=407)]
        with pytest.raises(FxstackError, match="Check the user and password in fxstack_proxy") as caught:
            Downloader(Proxy(proxy.url, "me", "hunter2", ["example.invalid"])).read(f"{server.url}/a")
    assert "hunter2" not in str(caught.value)


def test_an_index_gives_the_exact_file_and_its_login_covers_the_download(
    server: Server, store: Store, tmp_path: Path
) -> None:
    wanted = wheel(tmp_path, "thing", "1.0")
    server.publish(wheel(tmp_path, "thing", "1.0.1"), wanted)
    downloader, artifact = Downloader(), artifact_of(wanted.name, wanted.read_bytes())
    link = Index(downloader, f"{server.url_as('me:hunter2')}/simple/").find("thing", wanted.name)
    assert link == (wanted.name, f"{server.url}/files/{wanted.name}", artifact.sha256)
    downloader.fetch(artifact, link.url, store)
    assert [headers["Authorization"] for _, headers in server.requests] == [basic("me:hunter2")] * 2


def test_links_are_relative_to_where_the_index_redirects(server: Server) -> None:
    server.routes["/simple/a/"] = [Reply(status=301, Location="/mirror/a/")]
    server.routes["/mirror/a/"] = b'<A HREF="a-1%2Bcpu.whl?x=1&amp;y=2">a</A>'
    link = Index(Downloader(), f"{server.url}/simple").find("a", "a-1+cpu.whl")
    assert link.url == f"{server.url}/mirror/a/a-1%2Bcpu.whl?x=1&y=2"


def test_a_folder_serves_as_an_index(tmp_path: Path) -> None:
    write(tmp_path / "my index/a/index.html", '<a href="a-1.whl">a</a>')
    link = Index(Downloader(), (tmp_path / "my index").as_uri()).find("a", "a-1.whl")
    assert link.url == (tmp_path / "my index/a/a-1.whl").as_uri()


def test_a_file_that_the_index_lacks_is_named_without_the_login(server: Server) -> None:
    server.routes["/simple/a/"] = b'<a href="a-2.whl">a</a>'
    with pytest.raises(FxstackError, match=f"^{server.url}/simple/a/ does not list a-1.whl"):
        Index(Downloader(), f"{server.url_as('me:hunter2')}/simple").find("a", "a-1.whl")


@pytest.mark.parametrize(
    "url",
    ["127.0.0.1/simple", "me:hunter2@127.0.0.1/simple", "http://me:x/hunter2@127.0.0.1/simple"],
    ids=["no-scheme", "login-but-no-scheme", "slash-in-password"],
)
def test_a_mistyped_index_url_is_refused_without_showing_its_login(url: str) -> None:
    with pytest.raises(FxstackError) as caught:
        Index(Downloader(), url).find("a", "a-1.whl")
    assert "hunter2" not in str(caught.value)


def test_no_password_is_on_curls_command_line_or_in_its_environment(server, programs, tmp_path, monkeypatch):
    script(programs / "curl", f'{{ echo "$@"; env; }} > "{tmp_path}/seen"; exec {tool("curl")} "$@"')
    with Server() as proxy:
        proxy.routes[f"{server.url}/a"] = CONTENT
        monkeypatch.setenv("http_proxy", proxy.url_as("me:hunter1"))
        assert Downloader().read(f"{server.url_as('me:hunter2')}/a")[1] == CONTENT
    assert "hunter" not in (tmp_path / "seen").read_text()


@pytest.mark.parametrize("target", ["file://{secret}", '/b"\\noutput = "{secret}'])
def test_a_redirect_reaches_no_local_file(server, tmp_path, target):
    secret = write(tmp_path / "secret", "private")
    server.routes["/a"] = [Reply(status=302, Location=target.format(secret=secret))]
    with pytest.raises(FxstackError, match="Cannot download"):
        Downloader().read(f"{server.url}/a")
    assert secret.read_text() == "private"


def test_a_redirect_may_have_spaces_and_brackets(server):
    server.routes["/a"] = [Reply(status=302, Location="/my files/[1]%2Bb")]
    server.routes["/my%20files/[1]%2Bb"] = CONTENT
    assert Downloader().read(f"{server.url}/a")[1] == CONTENT


def test_a_host_without_curl_is_told_so(server, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(FxstackError, match="Downloads need curl"):
        Downloader().read(server.url)
