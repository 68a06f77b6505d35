"""The package index gets what pip would give it. Settings are read by real pip."""

from __future__ import annotations

import base64
import importlib.util
import ssl
from pathlib import Path
from typing import Callable, Iterator

import pytest

from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.proxy import Proxy
from fxstack._fetch import git
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from tests.support import artifact_of, output, tool, wheel, write
from tests.support.web import Reply, Server

FILE = "demo-1.0-py3-none-any.whl"


@pytest.fixture(autouse=True)
def pip(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Callable[..., None]:
    """Writes pip.conf."""
    if not any(map(importlib.util.find_spec, ("pip", "ensurepip"))):
        pytest.skip("needs pip")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in ("PIP_INDEX_URL", "NETRC"):
        monkeypatch.delenv(name, raising=False)

    def configure(**settings: object) -> None:
        settings = {"extra_index_url": "", "find_links": "", **settings}  # in place of this machine's
        lines = [f"{name.replace('_', '-')} = {value}\n" for name, value in settings.items()]
        write(tmp_path / "pip.conf", "".join(["[global]\n", *lines]))

    configure()
    return configure


@pytest.fixture
def demo(tmp_path: Path) -> Path:
    return wheel(tmp_path / "wheels", "demo")


@pytest.fixture
def download(demo: Path, store: Store) -> Callable[..., Downloader]:
    def get(url: str = "", proxy: Proxy | None = None) -> Downloader:
        downloader, artifact = Downloader(proxy), artifact_of(FILE, demo.read_bytes())
        downloader.fetch(artifact, Index(downloader, url).find("demo", FILE).url, store, again=True)
        assert store.has(artifact)
        return downloader

    return get


def logins(site: Server, header: str = "Authorization") -> list[str | None]:
    sent = [headers[header] for _, headers in site.requests]
    return [value and base64.b64decode(value.split()[1]).decode() for value in sent]


def test_pips_own_index_and_ca_are_the_default(
    pip, download, demo, secure: Server, certificates: Path
) -> None:
    secure.publish(demo)
    pip(index_url=f"{secure.url}/simple", cert=certificates / "ca.pem")
    download()
    assert [path for path, _ in secure.requests] == ["/simple/demo/", f"/files/{FILE}"]


@pytest.mark.parametrize(
    ("entry", "in_url", "sent"),
    [
        ("machine 127.0.0.1 login alice password s3cret", "", "alice:s3cret"),
        ("# ours\r\nmachine 127.0.0.1\r\n\tlogin alice\r\n\tpassword s3cret\r\n", "", "alice:s3cret"),
        ("default login alice password s3cret", "", "alice:s3cret"),
        ("machine other.invalid login alice password s3cret", "", None),
        ("machine 127.0.0.1 login alice password s3cret", "bob:own", "bob:own"),
        ("machine 127.0.0.1 login alice password s3cret", "alice", "alice:s3cret"),
        ("machine other.invalid login alice password s3cret", "token", "token:"),
        ("not a login s3cret", "", None),
    ],
)
def test_the_page_and_the_file_get_the_login_in_netrc(
    download, demo, server: Server, tmp_path: Path, entry: str, in_url: str, sent: str | None
) -> None:
    server.publish(demo)
    write(tmp_path / ".netrc", entry)
    download(f"{server.url_as(in_url) if in_url else server.url}/simple")
    assert logins(server) == [sent, sent]


def test_the_login_follows_the_indexs_links_and_goes_to_no_other_download(
    download, demo, server: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("NETRC", str(write(tmp_path / "logins", "default login alice password s3cret")))
    with Server() as files, Server() as other:
        files.routes[f"/{FILE}"], other.routes["/a"] = demo.read_bytes(), b"other"
        server.routes["/simple/demo/"] = f'<a href="{files.url}/{FILE}">demo</a>'.encode()
        download(f"{server.url}/simple").read(f"{other.url}/a")
    assert (logins(files), logins(other)) == (["alice:s3cret"], [None])


def test_an_https_index_cannot_have_the_login_sent_unencrypted(
    pip, download, demo, server: Server, secure: Server, certificates: Path, tmp_path: Path
) -> None:
    write(tmp_path / ".netrc", "machine 127.0.0.1 login alice password s3cret")
    server.publish(demo)
    secure.routes["/simple/demo/"] = [Reply(status=302, Location=f"{server.url}/simple/demo/")]
    pip(cert=certificates / "ca.pem")
    download(f"{secure.url}/simple")
    assert (logins(secure), logins(server)) == (["alice:s3cret"], [None, None])


@pytest.mark.parametrize("netrc", ["", "machine 127.0.0.1 login a password hunter2", "hunter2 is misplaced"])
def test_a_401_is_a_login_problem(download, server: Server, tmp_path: Path, netrc: str) -> None:
    write(tmp_path / ".netrc", netrc)
    server.routes["/simple/demo/"] = [Reply(status=401)]
    with pytest.raises(FxstackError, match=r"wants a login.*~/\.netrc") as caught:
        download(f"{server.url}/simple")
    assert not [word for word in ("hunter2", "proxy", "network") if word in str(caught.value)]
    assert ("Cannot read the logins" in str(caught.value)) == ("misplaced" in netrc)


def test_a_401_is_a_login_problem_for_git_too(server: Server) -> None:
    tool("git")
    refusal = Reply(status=401, **{"WWW-Authenticate": 'Basic realm="code"'})
    server.routes["/code/info/refs?service=git-upload-pack"] = [refusal]
    with pytest.raises(FxstackError, match=r"wants a login.*credential helper"):
        git.resolve(f"{server.url}/code", "main", Downloader())


def as_proxy_for(index: str, demo: Path, proxy: Server) -> None:
    proxy.publish(demo)
    proxy.routes.update({index + path: content for path, content in proxy.routes.items()})


def test_pips_proxy_serves_the_index_alone_and_wins_over_the_environment(
    pip, download, demo, server: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    as_proxy_for("http://index.invalid", demo, server)
    pip(index_url="http://index.invalid/simple", proxy=server.url_as("me:hunter2"))
    with Server() as usual:
        usual.routes["http://other.invalid/a"] = b"other"
        monkeypatch.setenv("http_proxy", usual.url)
        downloader = download()
        downloader.read("http://other.invalid/a")
    assert (logins(server, "Proxy-Authorization"), len(usual.requests)) == (["me:hunter2"] * 2, 1)
    index = Index(downloader)
    with index.environment() as variables:
        assert variables["http_proxy"] == variables["https_proxy"] == server.url_as("me:hunter2")
    assert "hunter2" not in index.explain("uv says hunter2")


def test_fxstack_proxy_wins_over_pips(pip, download, demo, server: Server) -> None:
    as_proxy_for("http://index.invalid", demo, server)
    with Server() as unused:
        pip(index_url="http://index.invalid/simple", proxy=unused.url)
        download(proxy=Proxy(server.url))
    assert (len(server.requests), unused.requests) == (2, [])


@pytest.fixture
def guarded(certificates: Path) -> Iterator[Server]:
    """It takes only clients with a certificate of the private CA."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
    tls.load_verify_locations(certificates / "ca.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    with Server(tls) as running:
        yield running


def test_pips_client_certificate_is_shown_to_the_index_and_by_uv(
    pip, download, demo, guarded: Server, certificates: Path, tmp_path: Path
) -> None:
    guarded.publish(demo)
    both = "".join((certificates / name).read_text() for name in ("server.pem", "server.key"))
    settings = {"index_url": f"{guarded.url}/simple", "cert": certificates / "ca.pem"}
    pip(**settings)
    with pytest.raises(FxstackError, match="Cannot download"):
        download()
    pip(**settings, client_cert=write(tmp_path / "client.pem", both))
    command = [tool("uv"), "pip", "compile", write(tmp_path / "in", "demo"), "--no-cache", "--no-config"]
    with Index(download()).environment() as variables:
        assert "demo==1.0" in output(*command, f"--default-index={guarded.url}/simple", env=variables)


@pytest.mark.parametrize("setting", [{"proxy": "me:hunter2@a b"}, {"client_cert": "/no/such.pem"}], ids=str)
def test_a_wrong_setting_of_pips_is_named(pip, download, server: Server, setting: dict) -> None:
    pip(index_url=f"{server.url}/simple", **setting)
    with pytest.raises(BadInputError, match=f"pip's {next(iter(setting)).replace('_', '-')}") as caught:
        download()
    assert ("hunter2" in str(caught.value), server.requests) == (False, [])


def test_with_no_index_only_find_links_are_read(pip, download, demo, server: Server) -> None:
    server.publish(demo)
    settings = {
        "index_url": f"{server.url}/simple",
        "extra_index_url": f"{server.url}/simple",
        "no_index": "true",
    }
    pip(**settings)
    with pytest.raises(FxstackError, match=f"no-index forbids.*{FILE}"):
        download()
    with pytest.raises(BadInputError, match="no-index forbids"):
        Index(Downloader()).links("demo")
    pip(**settings, find_links=demo.parent)
    download()
    assert server.requests == []
    download(f"{server.url}/simple")  # fxstack_index_url
    assert len(server.requests) == 2


@pytest.mark.parametrize(("name", "path"), [("extra_index_url", "/simple"), ("find_links", "/simple/demo/")])
def test_pips_further_places_give_locked_files_but_nothing_to_a_new_lock(
    pip, download, demo, server: Server, name: str, path: str
) -> None:
    server.publish(demo)
    server.routes["/main/demo/"] = b""
    pip(index_url=f"{server.url}/main", **{name: server.url + path})
    download()
    assert Index(Downloader()).links("demo") == []
