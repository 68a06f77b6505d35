"""The proxy setting, and the files that hand it to download tools, dnf and apt."""

from __future__ import annotations

import base64
import configparser
import hashlib
import os
import re
import shlex
import ssl
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from fxstack._core import process
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._core.proxy import Proxy
from fxstack._node.system import apt, dnf, packages, proxy_files
from tests.support import call, mode, output, run, script, tool, write
from tests.support.plays import with_proxy
from tests.support.web import Server

URL = "http://proxy.invalid:3128"
odd_passwords = pytest.mark.parametrize(
    "password", ["p@ss:w/rd#?", "a'b\"c $HOME `id`;\\", "100%41", "合言葉"]
)


@odd_passwords
def test_a_password_survives_the_url_and_is_never_shown(password: str) -> None:
    proxy = Proxy.from_setting({"url": URL, "user": "me@site", "password": password})
    parts = urlsplit(proxy.url_with_login)
    assert (unquote(parts.username), unquote(parts.password), parts.port) == ("me@site", password, 3128)
    assert Proxy.from_setting({"url": proxy.url_with_login + "/"}) == proxy
    assert proxy.redact(f"{password} {parts.password}") == "******** ********"
    assert repr(proxy) == f"Proxy({URL!r})"


@pytest.mark.parametrize(
    "url",
    [
        "socks5://proxy.invalid",
        "http://",
        "http://proxy.invalid:port",
        "http://proxy.invalid:99999",
        "http://proxy.invalid/proxy.pac",
        "http://me:hunter2",
        "http://me:hunter2@",
        "http://me:hunter2@proxy..invalid",
        "http://me:hunter2@[:::]:3128",
        "http://me:hunter2\n@proxy.invalid",
    ],
)
def test_an_unusable_url_is_refused_without_being_echoed(url: str) -> None:
    with pytest.raises(BadInputError, match=r"fxstack_proxy\.url must look like") as caught:
        Proxy.from_setting({"url": url})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["http://", ""])
@pytest.mark.parametrize(
    ("login", "user", "password"),
    [
        ("me:12#a@b:c d/e?[", "me", "12#a@b:c d/e?["),
        ("me@site:x", "me@site", "x"),
        ("DOM%5Cme:a%23b@c%20d", "DOM\\me", "a#b@c d"),
        ("me:100%", "me", "100%"),
        ("me:5%41%off", "me", "5%41%off"),  # one % is no escape, so none is
        ("me:a%12b", "me", "a%12b"),  # nobody types a control character
        ("me:50%face", "me", "50%face"),  # nor half a UTF-8 one
        ("me", "me", ""),
    ],
)
def test_a_login_in_the_url_may_be_raw_or_encoded(scheme: str, login: str, user: str, password: str) -> None:
    assert Proxy.from_setting({"url": f"{scheme}{login}@proxy.invalid:3128"})[:3] == (URL, user, password)


@pytest.mark.parametrize(
    ("url", "full"), [("a.invalid", "a.invalid:80"), ("[fd00::1]:8080", "[fd00::1]:8080")]
)
def test_tools_are_told_the_port(url: str, full: str) -> None:
    assert Proxy.from_url(url).with_port().url == f"http://{full}"


def test_a_login_without_a_url_is_refused() -> None:
    with pytest.raises(BadInputError, match="no url"):
        Proxy.from_setting({"user": "me", "password": "x"})


@pytest.mark.parametrize("content", [None, b"", b"not a certificate", b"\x30\x82\x01\xff"])
def test_a_ca_file_that_is_not_pem_is_refused(tmp_path: Path, content: bytes | None) -> None:
    if content is not None:
        write(tmp_path / "ca.crt", content)
    with pytest.raises(BadInputError, match=r"ca_file: cannot use .*ca\.crt"):
        Proxy.from_setting({"ca_file": str(tmp_path / "ca.crt")})


def test_a_ca_file_saved_on_windows_is_read(certificates: Path, tmp_path: Path) -> None:
    pem = (certificates / "ca.pem").read_text()
    file = write(tmp_path / "ca.crt", pem.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Proxy.from_setting({"ca_file": str(file)}).ca_pem.split() == pem.split()


@pytest.mark.parametrize(
    ("entry", "host", "direct"),
    [
        (".site.test", "a.site.test", True),
        ("*.site.test", "a.site.test", True),
        (" Site.Test", "A.SITE.test", True),
        ("site.test", "site.test", True),
        ("*", "anything", True),
        ("site.test", "offsite.test", False),
        ("site.test", "site.test.other", False),
        ("", "site.test", False),
    ],
)
def test_no_proxy_matches_whole_labels(entry: str, host: str, direct: bool) -> None:
    assert Proxy.from_setting({"url": URL, "no_proxy": [entry]}).bypasses(host) is direct


@pytest.mark.parametrize(
    ("entry", "covered", "other"),
    [
        ("10.0.0.0/8", "http://10.200.0.1:81", "http://11.0.0.1"),
        ("10.1.2.3/24", "http://10.1.2.9", "http://10.1.2.test"),
        ("0.0.0.0/0", "http://10.0.0.1", "http://[::1]"),
        ("fd00::/8", "http://[FD12::1]:81", "http://[fe80::1]"),
        ("::1", "http://[0:0::1]", "http://[::2]:1"),
        ("[::1]:81", "http://[::1]:81", "http://[::1]"),
        ("site.test:443", "https://a.site.test.", "http://a.site.test"),
        ("10.0.0.1:81", "http://me:x@10.0.0.1:81", "http://10.0.0.1:82"),
    ],
)
def test_no_proxy_takes_ranges_and_ports(entry: str, covered: str, other: str) -> None:
    proxy = Proxy.from_setting({"url": URL, "no_proxy": [entry]})
    assert (proxy.exempts(covered), proxy.exempts(other)) == (True, False)


@pytest.mark.parametrize("entry", ["10.0.0.0/33", "10.0.0/8", "fd00::/129", "10.0.0.0/"])
def test_a_mistyped_range_is_refused(entry: str) -> None:
    with pytest.raises(BadInputError, match=f"no_proxy: {entry} is no range"):
        Proxy.from_setting({"url": URL, "no_proxy": [entry]})


def test_tools_get_no_proxy_in_curls_spelling() -> None:
    assert Proxy(URL, no_proxy=["*.site.test", "[::1]"]).environment()["no_proxy"] == ".site.test,::1"
    assert Proxy(URL, no_proxy=["a.test", "*"]).environment()["no_proxy"] == "*"


def test_commands_on_a_node_do_not_inherit_proxy_or_build_settings(monkeypatch: pytest.MonkeyPatch) -> None:
    leaky = {"https_proxy", "HTTP_PROXY", "PYTHONPATH", "PIP_INDEX_URL", "UV_INDEX", "CXXFLAGS"}
    for name in (*leaky, "SITE_LICENCE"):
        monkeypatch.setenv(name, "x")
    seen = set(re.findall(r"(?m)^(\w+)=", process.output_of("env")))
    assert seen & {*leaky, "SITE_LICENCE"} == {"SITE_LICENCE"}


def configure(prefix: Prefix, proxy: Proxy, check: bool = False) -> bool:
    return bool(proxy_files.configure(prefix, proxy._asdict(), with_proxy(prefix), check))


@odd_passwords
def test_curl_sends_the_password_through_the_wrapper(prefix: Prefix, server: Server, password: str) -> None:
    with Server() as proxy:
        proxy.routes[f"{server.url}/a"] = b"proxied"
        configure(prefix, Proxy(proxy.url, "me", password, ["example.invalid"]))
        assert output(prefix.state / "proxy/with-proxy", tool("curl"), "-sS", f"{server.url}/a") == "proxied"
    sent = proxy.requests[0][1]["Proxy-Authorization"].split()[1]
    assert base64.b64decode(sent).decode() == f"me:{password}"


def test_the_files_are_private_to_the_installer(prefix: Prefix, certificates: Path) -> None:
    proxy = Proxy(URL, "me", "hunter2", ca_pem=(certificates / "ca.pem").read_text())
    assert call(prefix, proxy_files.configure, "umask 000", wrapper="", proxy=proxy._asdict(), check=False)
    folder = prefix.state / "proxy"
    assert {path.name: mode(path) for path in (folder, *folder.iterdir())} == {
        "proxy": 0o700,
        "with-proxy": 0o700,
        "bazelrc": 0o600,
        "environment": 0o600,
        "ca.pem": 0o600,
        "truststore.jks": 0o600,
    }


def test_a_diff_names_each_file_and_never_shows_a_password(prefix: Prefix) -> None:
    write(prefix.state / "ledger/kept")
    write(prefix.state / "proxy/with-proxy", "export https_proxy=http://me:hunter1@proxy")
    changes = proxy_files.configure(
        prefix, Proxy(URL, "me", "hunter2")._asdict(), with_proxy(prefix), check=True
    )
    assert {"bazelrc", "environment", "with-proxy"} <= {
        Path(change["after_header"]).name for change in changes
    }
    assert "hunter" not in str(changes)


def test_a_rerun_hides_the_password_again_after_a_recursive_chmod(prefix: Prefix) -> None:
    proxy = Proxy(URL, "me", "hunter2")
    configure(prefix, proxy)
    output("chmod", "-R", "a+rX", prefix.root)
    assert configure(prefix, proxy)
    assert mode(prefix.state / "proxy/with-proxy") == 0o700


def test_the_files_follow_the_setting(prefix: Prefix, certificates: Path) -> None:
    proxy, folder = Proxy(URL, ca_pem=(certificates / "ca.pem").read_text()), prefix.state / "proxy"
    assert (configure(prefix, Proxy()), configure(prefix, proxy, check=True)) == (False, True)
    assert not prefix.root.exists()
    assert [configure(prefix, proxy) for _ in range(2)] == [True, False]
    assert configure(prefix, Proxy(URL))
    assert sorted(os.listdir(folder)) == ["bazelrc", "environment", "with-proxy"]
    assert configure(prefix, Proxy())
    assert not folder.exists()


def test_bazel_gets_its_jvm_options_before_its_command(
    prefix: Prefix, programs: Path, certificates: Path
) -> None:
    configure(prefix, Proxy(URL, ca_pem=(certificates / "ca.pem").read_text()))
    script(programs / "bazel", 'printf "%s\\n" "$@"')
    folder = prefix.state / "proxy"
    arguments = output(folder / "with-proxy", "bazel", "build", "a b").splitlines()
    assert arguments == [f"--bazelrc={folder}/bazelrc", "build", "a b"]
    options = shlex.split((folder / "bazelrc").read_text())
    assert f"--host_jvm_args=-Djavax.net.ssl.trustStore={folder}/truststore.jks" in options
    assert run(folder / "with-proxy").returncode == 2


@pytest.mark.parametrize("program", ["bazel", "spack", "wget"])
def test_a_tool_that_would_speak_plain_http_to_a_tls_proxy_is_not_started(
    prefix: Prefix, tmp_path: Path, program: str
) -> None:
    configure(prefix, Proxy("https://proxy.invalid:3128", "me", "hunter2"))
    done = run(prefix.state / "proxy/with-proxy", script(tmp_path / program, "echo started"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "write http://" in done.stderr


def test_keytool_reads_the_truststore(certificates: Path, tmp_path: Path) -> None:
    pems = [(certificates / name).read_text() for name in ("ca.pem", "server.pem")]
    file = write(tmp_path / "store.jks", proxy_files.java_truststore("".join(pems)))
    listing = output(tool("keytool"), "-list", "-keystore", file, "-storepass", "changeit")
    for pem in pems:
        assert hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).digest().hex(":").upper() in listing


@pytest.fixture
def _run_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(packages, "_RUN_FOLDER", f"{tmp_path}/fxstack-packages-")


def sources(proxy: Proxy, repositories: tuple[str, ...] = (), keys: tuple[str, ...] = ()) -> Json:
    return {
        "proxy": proxy._asdict(),
        "repositories": list(repositories),
        "gpg_keys": list(keys),
        "offline": False,
    }


def apt_settings(proxy: Proxy) -> Json:
    return apt.configure(Prefix.at("/unused"), sources(proxy))


def dnf_conf(folder: Path, proxy: Proxy, *addresses: tuple[str, ...]) -> configparser.ConfigParser:
    conf = configparser.ConfigParser(interpolation=None)
    conf.read(dnf.write_conf(folder, proxy, sources(proxy, *addresses)), encoding="utf-8")
    return conf


@odd_passwords
def test_dnf_gets_the_password_as_typed_in_a_private_file(password: str, tmp_path: Path) -> None:
    main = dnf_conf(tmp_path, Proxy(URL, "me", password))["main"]
    assert (main["proxy"], main["proxy_username"], main["proxy_password"]) == (URL, "me", password)
    assert mode(tmp_path / "dnf.conf") == 0o600


@odd_passwords
@pytest.mark.usefixtures("_run_folder")
def test_apt_gets_the_password_in_a_private_file_alone(password: str) -> None:
    written = apt_settings(Proxy(URL, "me", password, ["mirror.test", ".site.test"]))
    assert mode(Path(written["environment"]["APT_CONFIG"])) == 0o600
    assert written["environment"]["no_proxy"] == "mirror.test,.site.test"
    assert password not in str(written)  # Ansible logs this result


@odd_passwords
@pytest.mark.usefixtures("_run_folder")
def test_apt_reads_the_proxy_and_its_exceptions(password: str, certificates: Path) -> None:
    proxy = Proxy(URL, "me", password, ["mirror.test", "::1"], (certificates / "ca.pem").read_text())
    written = apt_settings(proxy)
    dump = output(tool("apt-config"), "--config-file", written["environment"]["APT_CONFIG"], "dump")
    values = dict(re.findall(r'(?m)^(\S+) "(.*)";$', dump))
    assert unquote(urlsplit(values["Acquire::https::Proxy"]).password) == password
    assert values["Acquire::http::Proxy::mirror.test"] == "DIRECT"
    assert proxy.ca_pem in Path(values["Acquire::https::CaInfo"]).read_text(encoding="utf-8")


@pytest.mark.usefixtures("_run_folder")
def test_a_star_in_no_proxy_holds_for_apt_too() -> None:
    conf = apt_settings(Proxy(URL, no_proxy=["*"]))["environment"]["APT_CONFIG"]
    assert 'Acquire::http::Proxy "DIRECT";' in output(tool("apt-config"), "--config-file", conf, "dump")


def test_a_sites_repositories_replace_the_nodes_and_stay_signed(tmp_path: Path) -> None:
    urls = ("file:///dvd/Base%20OS", "file:///vault/$basearch/os")
    conf = dnf_conf(tmp_path, Proxy(), urls, ("file:///key",))
    assert conf["main"]["reposdir"] == str(tmp_path)
    repositories = [conf[f"fxstack-{number}"] for number in (1, 2)]
    assert [(r["baseurl"], r["gpgcheck"], r["gpgkey"]) for r in repositories] == [
        (url, "1", "file:///key") for url in urls
    ]


def test_a_repositorys_login_is_in_no_address_that_dnf_would_log(tmp_path: Path) -> None:
    site = "http://me:p%40ss@mirror.test"
    repository = dnf_conf(tmp_path, Proxy(), (f"{site}/os",), (f"{site}/key",))["fxstack-1"]
    assert (repository["baseurl"], repository["gpgkey"]) == (
        "http://mirror.test/os",
        "http://mirror.test/key",
    )
    assert (repository["username"], repository["password"]) == ("me", "p@ss")


@pytest.mark.usefixtures("_run_folder")
def test_only_the_runs_own_settings_are_deleted(prefix: Prefix, tmp_path: Path) -> None:
    write(tmp_path / "other/file")
    for folder in (apt_settings(Proxy(URL))["folder"], str(tmp_path / "other")):
        packages.delete_run_folder(prefix, folder)
    assert os.listdir(tmp_path) == ["other"]
