"""The proxy settings that stay in a node's /etc. The scenario `proxy` runs dnf and pip with them."""

from __future__ import annotations

import configparser
import random
from pathlib import Path

import pytest

from fxstack._core.errors import FxstackError
from fxstack._core.prefix import Prefix
from fxstack._core.proxy import Proxy
from fxstack._node.system import dnf, proxy_clients
from tests.support import mode, tree, write

URL, BOTH = "http://proxy.test:3128", ["dnf", "pip"]
OPEN = Proxy(URL, no_proxy=[".site.test"], ca_pem="the CA\n")
WITH_LOGIN = OPEN._replace(user="svc", password="s3cret")


@pytest.fixture
def etc(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setattr(proxy_clients, "_ETC", tmp_path / "etc")
    monkeypatch.setenv("HOME", str(tmp_path / "root"))
    write(tmp_path / "etc/dnf/dnf.conf", "[main]\ngpgcheck=1\n").chmod(0o644)
    return tmp_path / "etc"


def configure(prefix: Prefix, proxy: Proxy, clients: list[str], check: bool = False) -> list:
    return proxy_clients.configure(prefix, proxy._asdict(), clients, check)


def files(etc: Path) -> dict[str, object]:
    return {name: (data, mode(etc.parent / name)) for name, data in tree(etc.parent).items() if data}


def ini(file: Path) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(file.read_text(encoding="utf-8-sig", errors="replace"))
    return parser


def test_nothing_changes_unasked_or_in_check_mode(prefix: Prefix, etc: Path) -> None:
    before = files(etc)
    assert configure(prefix, WITH_LOGIN, []) == []
    foreseen = configure(prefix, WITH_LOGIN, BOTH, check=True)
    assert files(etc) == before
    assert configure(prefix, WITH_LOGIN, BOTH) == foreseen != []
    assert configure(prefix, WITH_LOGIN, BOTH) == []


def test_only_root_can_read_the_password(prefix: Prefix, etc: Path) -> None:
    assert "s3cret" not in str(configure(prefix, WITH_LOGIN, BOTH))
    holders = {name: bits for name, (data, bits) in files(etc).items() if b"s3cret" in data}
    assert holders == {"etc/dnf/dnf.conf": 0o600, "root/.pip/pip.conf": 0o600}
    assert list(ini(etc / "xdg/pip/pip.conf")["global"]) == ["cert"]

    configure(prefix, OPEN, BOTH)
    assert [name for name, (data, bits) in files(etc).items() if b"s3cret" in data or bits != 0o644] == []
    assert ini(etc / "xdg/pip/pip.conf")["global"]["proxy"] == URL


@pytest.mark.parametrize("seed", range(20))
def test_any_dnf_conf_gets_the_proxy_in_main_and_is_restored(prefix: Prefix, etc: Path, seed: int) -> None:
    rng = random.Random(seed)
    lines = [
        b"proxy=http://old.test:1\n",
        b"\n",
        "# 設定 [x]\n".encode("euc_jp"),
        b"exclude=a\n  b\n",
        b"best=1\r\n",
    ]
    parts = [b"[main]\n", *rng.sample(lines, rng.randint(0, 5))]
    parts = [rng.choice([b"", b"\xef\xbb\xbf", b"[first]\nname=a\n"]), *parts, rng.choice([b"", b"[last]\n"])]
    conf = write(etc / "dnf/dnf.conf", b"".join(parts))
    conf.chmod(rng.choice([0o644, 0o640, 0o444, 0o600]))
    before = files(etc)
    for proxy in rng.sample([OPEN, WITH_LOGIN], 2):
        configure(prefix, proxy, BOTH)
        assert (ini(conf)["main"]["proxy"], ini(conf)["main"].get("proxy_username", "")) == (URL, proxy.user)
    assert str(conf) in proxy_clients.remove(prefix, check=False)
    assert files(etc) == before


def test_a_sites_files_and_another_prefixs_are_left_alone(prefix: Prefix, etc: Path) -> None:
    write(Path.home() / ".pip/pip.conf", "[global]\ntimeout = 9\n")
    before = files(etc)
    with pytest.raises(FxstackError, match=r"\.pip/pip\.conf exists"):
        configure(prefix, WITH_LOGIN, BOTH)
    assert files(etc) == before
    configure(prefix, OPEN._replace(ca_pem=""), BOTH)
    before, other = files(etc), Prefix(Path("/other"), prefix.arch)
    assert proxy_clients.remove(other, check=False) == []
    with pytest.raises(FxstackError, match="another prefix"):
        configure(other, OPEN, ["dnf"])
    assert files(etc) == before


def test_what_no_proxy_covers_is_not_sent_to_the_proxy(prefix: Prefix, etc: Path) -> None:
    write(etc / "pip.conf", "[global]\nindex-url = https://pypi.site.test/simple\n")
    local = "[off]\nenabled=0\nbaseurl=http://a.site.test/\n[local]\nbaseurl=http://rpms.site.test/8\n"
    write(etc / "yum.repos.d/site.repo", local)
    with pytest.raises(FxstackError, match=r"repository local in \S+, but .* proxy=_none_"):
        configure(prefix, OPEN, BOTH)
    write(etc / "yum.repos.d/site.repo", local + "proxy=_none_\n")
    configure(prefix, OPEN, BOTH)
    assert "proxy" not in ini(etc / "xdg/pip/pip.conf")["global"]


def test_a_run_does_not_use_the_proxy_that_an_earlier_one_left(
    prefix: Prefix, etc: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    configure(prefix, WITH_LOGIN, ["dnf"])
    monkeypatch.setattr(dnf, "_DNF_CONF", str(etc / "dnf/dnf.conf"))
    sources = {"proxy": {}, "repositories": [], "gpg_keys": [], "offline": False}
    assert dict(ini(Path(dnf.write_conf(tmp_path, Proxy(), sources)))["main"]) == {"gpgcheck": "1"}
