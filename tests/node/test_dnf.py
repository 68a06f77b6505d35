"""What fxstack assumes of a node's rpm and dnf."""

from __future__ import annotations

import re
from pathlib import Path

import pytest

from fxstack._core.prefix import Prefix
from fxstack._core.proxy import Proxy
from fxstack._node.system import dnf
from tests.support import REPO, tool, write


def test_a_dead_repository_is_named_on_a_japanese_node(
    prefix: Prefix, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    tool("dnf")
    conf = write(tmp_path / "dnf.conf", b"\xef\xbb\xbf[main]\n" + "# 設定\ngpgcheck=1\n".encode("euc_jp"))
    monkeypatch.setattr(dnf, "_DNF_CONF", str(conf))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("LANGUAGE", "ja")
    sources = {
        "proxy": Proxy()._asdict(),
        "repositories": [(tmp_path / "none").as_uri()],
        "gpg_keys": [],
        "offline": False,
    }
    assert list(dnf.query(prefix, ["lsof"], sources)["dead_repositories"]) == ["fxstack-1"]


def test_no_role_needs_dnfs_python_bindings() -> None:
    """EL8 has them for Python 3.6 alone, where ansible-core 2.17 to 2.19 cannot load these modules."""
    files = list(REPO.glob("roles/*/tasks/*.yml"))
    modules = re.compile(r"ansible\.builtin\.(dnf|yum|package|package_facts):")
    assert files
    assert [file for file in files if modules.search(file.read_text(encoding="utf-8"))] == []
