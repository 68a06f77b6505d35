"""The controller and real download tools, through a real Squid and tinyproxy."""

from __future__ import annotations

import os
import socketserver
import ssl
import threading
from pathlib import Path
from typing import Callable, Iterator
from urllib.parse import quote

import pytest

from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.prefix import Prefix
from fxstack._core.proxy import Proxy
from fxstack._fetch import git, transport
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._node.system import apt, dnf, packages, proxy_files
from tests.support import artifact_of, output, proxies, run, tool, wheel, write
from tests.support.plays import with_proxy
from tests.support.proxies import OUTGOING, PASSWORDS, Squid
from tests.support.web import Reply, Server

ODD = f"odd:{PASSWORDS['odd']}"
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
COMMIT = "a" * 40
APT_HELPER = "/usr/lib/apt/apt-helper"
every_kind = pytest.mark.parametrize("kind", ["plain", "tls"])


@pytest.fixture(autouse=True)
def _pages(server: Server, secure: Server, monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    for site in (server, secure):
        site.routes["/a"] = b"fetched"
        site.routes["/code/info/refs?service=git-upload-pack"] = f"{COMMIT}\trefs/heads/main\n".encode()
        site.routes["/code/HEAD"] = b"ref: refs/heads/main\n"
    for name in (*CA_VARIABLES, "GIT_SSL_CAINFO"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(packages, "_RUN_FOLDER", f"{tmp_path}/fxstack-packages-")
    monkeypatch.setattr("fxstack._core.repositories._REPOSITORY_FILES", (f"{tmp_path}/*.repo",))


@pytest.fixture
def urls(squid: Squid) -> dict[str, str]:
    return {
        "plain": f"http://{squid.plain}",
        "misnamed": f"https://{squid.plain}",
        "tls": f"https://{squid.tls}",
    }


@pytest.fixture
def setting(urls: dict[str, str], certificates: Path) -> Callable[..., Proxy]:
    def make(kind: str = "plain", user: str = "odd", **changes: object) -> Proxy:
        given = {"url": urls[kind], "user": user, "password": PASSWORDS[user], "no_proxy": ["direct.invalid"]}
        return Proxy.from_setting({**given, "ca_file": str(certificates / "ca.pem"), **changes})

    return make


@pytest.fixture
def shell(
    urls: dict[str, str], certificates: Path, monkeypatch: pytest.MonkeyPatch
) -> Callable[..., Downloader]:
    """A downloader in a shell whose user typed the password as it is, and only upper-case names."""

    def make(kind: str = "plain", **variables: str) -> Downloader:
        url = urls[kind].replace("://", f"://{ODD}@")
        usual = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "REQUESTS_CA_BUNDLE": str(certificates / "ca.pem")}
        for name, value in {**usual, **variables}.items():
            monkeypatch.setenv(name, value)
        return Downloader()

    return make


def way(site: Server) -> str:
    """How all requests since the last call came."""
    (peer,) = set(site.peers)
    site.peers.clear()
    return "proxy" if peer == OUTGOING else "direct"


def read(downloader: Downloader, site: Server) -> str:
    assert downloader.read(f"{site.url}/a")[1] == b"fetched"
    return way(site)


@every_kind
@pytest.mark.parametrize("user", PASSWORDS)
def test_the_setting_gets_through(setting, server: Server, secure: Server, kind: str, user: str) -> None:
    downloader = Downloader(setting(kind, user))
    assert (read(downloader, server), read(downloader, secure)) == ("proxy", "proxy")


@every_kind
def test_the_environment_gets_through(shell, server: Server, secure: Server, kind: str) -> None:
    downloader = shell(kind)
    assert (read(downloader, server), read(downloader, secure)) == ("proxy", "proxy")


@pytest.mark.parametrize("name", ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"])
@pytest.mark.parametrize(
    "start", [f"{ODD}@", f"HTTP://odd:{quote(PASSWORDS['odd'], safe='')}@", "http://hex:100%2541@"]
)
def test_any_spelling_of_the_variable_works(
    squid: Squid, server: Server, monkeypatch: pytest.MonkeyPatch, name: str, start: str
) -> None:
    monkeypatch.setenv(name, start + squid.plain)
    assert read(Downloader(), server) == "proxy"


def test_each_scheme_has_its_variable_and_lower_case_wins(shell, server: Server, secure: Server) -> None:
    downloader = shell(http_proxy="")
    assert (read(downloader, server), read(downloader, secure)) == ("direct", "proxy")
    assert git.resolve(f"{server.url}/code", "main", downloader) == COMMIT
    assert way(server) == "direct"


@pytest.mark.parametrize("value", ["http://me:hunter2@", "me:hunter2@a b", "socks5://me:hunter2@127.0.0.1:1"])
def test_a_wrong_variable_is_named_and_stops_only_what_needs_it(
    shell, server: Server, tmp_path: Path, value: str
) -> None:
    downloader = shell(HTTP_PROXY=value)
    assert downloader.read(write(tmp_path / "a", "local").as_uri())[1] == b"local"
    with pytest.raises(BadInputError, match="HTTP_PROXY") as caught:
        downloader.read(f"{server.url}/a")
    assert "hunter2" not in str(caught.value)


def test_git_keeps_a_socks_proxy(shell) -> None:
    with shell(HTTPS_PROXY="socks5h://127.0.0.1:1").environment() as variables:
        assert variables["https_proxy"] == "socks5h://127.0.0.1:1"


@every_kind
def test_a_download_resumes_through_the_proxy(setting, secure: Server, store: Store, kind: str) -> None:
    content = os.urandom(1 << 20)
    secure.routes["/big"] = [Reply(content, ranges=True, cut=True), Reply(content, ranges=True)]
    downloader, artifact = Downloader(setting(kind)), artifact_of("big", content)
    downloader.fetch(artifact, f"{secure.url}/big", store)
    assert secure.requests[-1][1]["Range"] is not None
    assert (downloader.size(f"{secure.url}/big"), store.has(artifact), way(secure)) == (
        1 << 20,
        True,
        "proxy",
    )


@every_kind
def test_a_wrong_password_is_named_but_not_shown(
    shell, urls, server: Server, secure: Server, kind: str
) -> None:
    url = urls[kind].replace("://", "://odd:hunter2 #@")
    downloader = shell(HTTP_PROXY=url, HTTPS_PROXY=url)
    for site in (server, secure):
        with pytest.raises(FxstackError, match=f"proxy {urls[kind]}: .*password in .*https_proxy") as ours:
            downloader.read(f"{site.url}/a")
        with pytest.raises(FxstackError, match=r"password in .*https_proxy") as gits:
            git.resolve(f"{site.url}/code", "main", downloader)
        assert "hunter2" not in f"{ours.value} {gits.value}"


def test_an_untrusted_tls_proxy_is_refused_not_downgraded(setting, server: Server, secure: Server) -> None:
    proxy = setting("tls", ca_file="")
    for site in (server, secure):
        with pytest.raises(FxstackError, match=r"certificate problem.*ca_file.*SSL_CERT_FILE"):
            Downloader(proxy).read(f"{site.url}/a")
        assert site.peers == []


def test_the_servers_certificate_is_checked_inside_a_tls_proxy(setting, certificates: Path) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(
        certificates / "other.pem", certificates / "server.key"
    )  # trusted, for another address
    with Server(tls) as site, pytest.raises(FxstackError, match="certificate subject name"):
        Downloader(setting("tls")).read(f"{site.url}/a")


def test_an_https_proxy_that_speaks_plain_http_stops_everything_with_the_cure(
    setting, shell, prefix: Prefix, server: Server, secure: Server
) -> None:
    for site in (server, secure):
        for downloader in (Downloader(setting("misnamed")), shell("misnamed")):
            with pytest.raises(FxstackError, match="write http://"):
                downloader.read(f"{site.url}/a")
            with pytest.raises(FxstackError, match="write http://"):
                git.resolve(f"{site.url}/code", "main", downloader)
        assert site.peers == []


def test_a_plain_proxy_that_stays_silent_gets_the_same_cure(
    tmp_path: Path, secure: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(transport, "_HANDSHAKE_SECONDS", 0.2)
    with proxies.tinyproxy(tmp_path) as address, pytest.raises(FxstackError, match="write http://"):
        Downloader(Proxy(f"https://{address}", "me", "s3cret", [])).read(f"{secure.url}/a")


@pytest.fixture
def overheard() -> Iterator[tuple[str, list[bytes]]]:
    """The address of a plain proxy that refuses everything, and what each connection sent it."""
    heard: list[bytes] = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            heard.append(self.request.recv(1 << 16))
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.005,), daemon=True).start()
        yield f"127.0.0.1:{listener.server_address[1]}", heard
        listener.shutdown()


@pytest.mark.parametrize("client", ["controller", "git", "uv", "curl", "apt", "dnf"])
def test_nothing_but_a_tls_handshake_reaches_an_https_proxy(
    overheard, prefix: Prefix, secure: Server, tmp_path: Path, client: str
) -> None:
    address, heard = overheard
    proxy = Proxy(f"https://{address}", "me", "hunter2", ["direct.invalid"])
    if client == "dnf":
        tool("dnf")
        assert "write http://" in str(dnf.query(prefix, ["lsof"], sources(proxy, secure.url)))
    elif client == "curl":
        proxy_files.configure(prefix, wrapper=with_proxy(prefix), proxy=proxy._asdict(), check=False)
        assert run(prefix.state / "proxy/with-proxy", tool("curl"), f"{secure.url}/a").returncode
    elif client == "apt":
        with pytest.raises(AssertionError):
            apt_download(
                secure, tmp_path, {**os.environ, **apt.configure(prefix, sources(proxy))["environment"]}
            )
    else:
        use = {"controller": lambda downloader, site, _: read(downloader, site), "git": by_git, "uv": by_uv}
        with pytest.raises((FxstackError, AssertionError)):
            use[client](Downloader(proxy), secure, tmp_path)
    assert {data[:2] for data in heard} == {b"\x16\x03"}


@pytest.mark.parametrize("name", CA_VARIABLES)
def test_a_ca_in_the_environment_serves_us_and_git(
    secure: Server, certificates: Path, monkeypatch: pytest.MonkeyPatch, name: str
) -> None:
    monkeypatch.setenv(name, str(certificates / "missing.pem"))
    with pytest.raises(FxstackError, match=rf"{name} names .*missing\.pem"):
        Downloader().read(f"{secure.url}/a")
    monkeypatch.setenv(name, str(certificates / "ca.pem"))
    assert read(Downloader(), secure) == "direct"
    assert git.resolve(f"{secure.url}/code", "main", Downloader()) == COMMIT


def test_git_keeps_its_own_ca(
    secure: Server, certificates: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    write(tmp_path / ".gitconfig", f"[http]\nsslCAInfo = {certificates}/ca.pem\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", ssl.get_default_verify_paths().cafile or pytest.skip("needs CAs"))
    assert git.resolve(f"{secure.url}/code", "main", Downloader()) == COMMIT


def test_git_tries_no_network_behind_an_air_gap(server: Server) -> None:
    class Offline(Downloader):
        offline = True

    with pytest.raises(FxstackError, match="not in the bundle"):
        git.resolve(f"{server.url}/code", "main", Offline())
    assert server.requests == []


def by_git(downloader: Downloader, site: Server, _: Path) -> None:
    assert git.resolve(f"{site.url}/code", "main", downloader) == COMMIT


def by_uv(downloader: Downloader, site: Server, folder: Path) -> None:
    site.publish(wheel(folder, "demo"))
    command = [tool("uv"), "pip", "compile", write(folder / "in", "demo"), "--no-cache", "--no-config"]
    with Index(downloader, f"{site.url}/simple").environment() as variables:
        assert "demo==1.0" in output(*command, f"--default-index={site.url}/simple", env=variables)


def by_apt(downloader: Downloader, site: Server, folder: Path) -> None:
    with downloader.environment(site.url) as variables:
        apt_download(site, folder, variables)


def apt_download(site: Server, folder: Path, variables: dict[str, str]) -> None:
    """Without this machine's own apt settings."""
    (folder / "none/apt.conf.d").mkdir(parents=True, exist_ok=True)
    own = f'Dir::Etc "{folder}/none";\nAPT::Sandbox::User "root";\n#include "{variables["APT_CONFIG"]}";\n'
    variables = {**variables, "APT_CONFIG": str(write(folder / "apt.conf", own))}
    output(tool(APT_HELPER), "download-file", f"{site.url}/a", folder / site.url[-5:], env=variables)
    assert (folder / site.url[-5:]).read_text() == "fetched"


@every_kind
@pytest.mark.parametrize("use", [by_git, by_uv, by_apt])
def test_the_controllers_tools_get_through(
    shell, server: Server, secure: Server, tmp_path, use, kind
) -> None:
    for site in (server, secure):
        use(shell(kind), site, tmp_path)
        assert way(site) == "proxy"


@pytest.mark.parametrize("use", [by_git, by_uv, by_apt])
@pytest.mark.parametrize(
    ("entry", "expected"),
    [("127.0.0.0/8", "direct"), ("127.0.0.1:{}", "direct"), ("10.0.0.0/8,fd00::/8,127.0.0.1:1", "proxy")],
)
def test_ranges_and_ports_hold_for_us_and_our_tools(
    shell, secure: Server, tmp_path, use, entry, expected
) -> None:
    downloader = shell(NO_PROXY="a.invalid, " + entry.format(secure.url.rpartition(":")[2]))
    use(downloader, secure, tmp_path)
    assert (way(secure), read(downloader, secure)) == (expected, expected)


@every_kind
def test_with_proxy_gets_curl_and_git_through(setting, prefix: Prefix, secure: Server, kind: str) -> None:
    proxy_files.configure(prefix, wrapper=with_proxy(prefix), proxy=setting(kind)._asdict(), check=False)
    wrapper = prefix.state / "proxy/with-proxy"
    assert output(wrapper, tool("curl"), "-fsS", f"{secure.url}/a") == "fetched"
    assert COMMIT in output(wrapper, tool("git"), "ls-remote", f"{secure.url}/code")
    assert way(secure) == "proxy"


def sources(proxy: Proxy, *repositories: str) -> dict:
    return {"proxy": proxy._asdict(), "repositories": list(repositories), "gpg_keys": [], "offline": False}


@every_kind
def test_a_nodes_apt_gets_through(
    setting, prefix: Prefix, server: Server, secure: Server, tmp_path, kind
) -> None:
    written = apt.configure(prefix, sources(setting(kind)))
    for site in (server, secure):
        apt_download(site, tmp_path, {**os.environ, **written["environment"]})
        assert way(site) == "proxy"


def test_a_range_covers_the_nodes_own_repositories(setting, prefix: Prefix, secure: Server, tmp_path) -> None:
    write(tmp_path / "site.repo", f"#baseurl=http://127.0.0.9/\nbaseurl={secure.url}/$basearch http://[x\n")
    written = apt.configure(prefix, sources(setting(no_proxy=["127.0.0.0/8"])))
    assert written["environment"]["no_proxy"] == "127.0.0.0/8,127.0.0.1"
    apt_download(secure, tmp_path, {**os.environ, **written["environment"]})
    assert way(secure) == "direct"


@pytest.mark.parametrize(
    ("kind", "user", "entry", "expected"),
    [
        *(("plain", user, "direct.invalid", "proxy") for user in PASSWORDS),
        ("tls", "odd", "10.0.0.0/8", "proxy"),
        ("plain", "odd", "127.0.0.1:{}", "direct"),
    ],
)
def test_a_nodes_dnf_gets_through(
    setting, prefix: Prefix, secure: Server, tmp_path, kind, user, entry, expected
) -> None:
    tool("dnf")
    assert run(tool("createrepo_c"), tmp_path).returncode == 0
    secure.routes.update(
        {f"/repodata/{file.name}": file.read_bytes() for file in tmp_path.glob("repodata/*")}
    )
    proxy = setting(kind, user, no_proxy=[entry.format(secure.url.rpartition(":")[2])])
    found = dnf.query(prefix, ["lsof"], sources(proxy, secure.url))
    assert (found["dead_repositories"], found["error"], way(secure)) == ({}, "", expected)
