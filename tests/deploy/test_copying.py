"""Copies to and from a node whose shell has things to say."""

from __future__ import annotations

import os
import random
from pathlib import Path

import pytest

from fxstack._core.errors import FxstackError
from fxstack._deploy import copying
from tests.support import LocalConnection, write

NOISY = ["echo Welcome", "printf 'Quota: 17'", "trap 'echo Bye' EXIT"]


class NoSftp(LocalConnection):
    put = get = None


@pytest.mark.parametrize("login", NOISY)
@pytest.mark.parametrize("size", [0, 999, 1000, 2500])
def test_a_banner_gets_into_no_file(login, size, tmp_path: Path, monkeypatch) -> None:
    monkeypatch.setattr(copying, "PIECE_BYTES", 1000)
    content, copier = random.Random(size).randbytes(size), copying.Copier(NoSftp(login))
    there = write(tmp_path / "it's $here", "longer than the shortest")
    copier.put(write(tmp_path / "source", content), str(there))
    copier.get(str(there), tmp_path / "back")
    assert there.read_bytes() == (tmp_path / "back").read_bytes() == content
    assert copier.uid == os.geteuid()


def test_a_quiet_shell_keeps_ansibles_own_transfer(tmp_path: Path) -> None:
    connection = LocalConnection("echo only on stderr >&2")
    copier = copying.Copier(connection)
    connection.run = None
    copier.put(write(tmp_path / "source", "text"), str(tmp_path / "there"))
    assert (tmp_path / "there").read_text() == "text"


def test_a_copy_that_fails_says_why(tmp_path: Path) -> None:
    copier = copying.Copier(NoSftp(NOISY[0]))
    with pytest.raises(FxstackError, match="No such file"):
        copier.get(str(tmp_path / "absent"), tmp_path / "back")
    with pytest.raises(FxstackError, match="No space left"):
        copier.put(write(tmp_path / "source", "text"), "/dev/full")
