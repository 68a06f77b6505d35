"""Calling functions and running commands on a node."""

from __future__ import annotations

import json
import os
import pwd
import tempfile
from pathlib import Path
from typing import Iterator

import pytest

from fxstack._core import process, remote
from fxstack._core.errors import FxstackError
from fxstack._core.prefix import Prefix
from fxstack._node.facts import node_facts
from fxstack._node.release import cleanup, jobs, modulefile, releases
from fxstack._node.system import proxy_files
from tests.support import (
    ARCH,
    LocalConnection,
    call,
    event,
    fake_release,
    mode,
    run,
    script,
    tool,
    write,
)


@pytest.mark.parametrize(
    "login",
    [
        "printf 'Authorized use only'",
        "echo '{\"result\": 1}'; echo oops >&2",
        "export PYTHONHOME=/no LC_ALL=C",
    ],
    ids=["banner", "json-banner", "broken-python-settings"],
)
def test_a_noisy_login_does_not_disturb_the_reply(prefix: Prefix, login: str) -> None:
    fake_release(prefix, "富岳")
    assert call(prefix, releases.status, login)["releases"] == ["富岳"]


def test_the_installers_umask_does_not_hide_files(prefix: Prefix) -> None:
    call(prefix, modulefile.write, "umask 077", modulefile="text", modulerc="text", check=False)
    assert [mode(path) for path in (prefix.modulefile, *prefix.modulefile.parents[:3])] == [
        0o644,
        *[0o755] * 3,
    ]


def test_an_os_error_is_a_message_not_a_traceback(tmp_path: Path) -> None:
    prefix = Prefix(write(tmp_path / "file") / "prefix", ARCH)
    with pytest.raises(FxstackError, match=r"^\[Errno 20\] Not a directory.*Correct that and run again"):
        call(prefix, modulefile.write, modulefile="text", modulerc="text", check=False)


def test_a_call_that_never_replies_shows_the_nodes_words(prefix: Prefix) -> None:
    with pytest.raises(FxstackError, match=r"(?s)releases\.status ended with status 9.*account expired"):
        call(prefix, releases.status, "echo account expired >&2; exit 9")


def test_secrets_travel_on_standard_input_only(prefix: Prefix) -> None:
    seen = []

    class Watched(LocalConnection):
        def run(self, command: str, stdin: bytes | None, become: bool = True) -> tuple[int, str, str]:
            seen.append(command)
            return super().run(command, stdin, become)

    proxy = {"url": "http://proxy.invalid", "user": "me", "password": "hunter2"}
    assert remote.Remote(Watched().run, str(prefix.root)).call(
        proxy_files.configure, proxy=proxy, wrapper="", check=True
    )
    assert [text for text in ("hunter2", "!", "\n") if text in seen[0]] == []  # tcsh trips on the last two


def test_calls_run_on_python_3_6(prefix: Prefix) -> None:
    python = tool("python3.6")
    if run(python, "-V").returncode:
        pytest.skip("needs a working python3.6")

    class BareEl8(LocalConnection):
        def run(self, command: str, stdin: bytes | None, become: bool = True) -> tuple[int, str, str]:
            assert "/usr/libexec/platform-python" in command
            return super().run(command.replace("/usr/libexec/platform-python", python), stdin, become)

    on_el8 = remote.Remote(BareEl8().run, str(prefix.root)).call
    fake_release(prefix, "a")
    assert on_el8(releases.activate, name="a", expected=None, event=event())
    assert on_el8(node_facts.facts)["install"]["current"] == "a"
    assert on_el8(cleanup.remove, check=False)
    assert not prefix.root.exists()


def test_a_command_that_cannot_start_or_hangs_gives_a_status() -> None:
    assert process.attempt(["/nowhere"])[0] == 127
    assert process.attempt(["sh", "-c", "sleep 600 & wait"], timeout=0.1)[0] == 124
    assert process.attempt(["sh", "-c", r"printf 'a\377' >&2; exit 3"]) == (3, "a\ufffd")


@pytest.fixture
def public() -> Iterator[Prefix]:
    """Outside pytest's private folder, so that another user can run from it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Prefix(Path(folder), ARCH)


def job(prefix: Prefix, body: str) -> object:
    path = fake_release(prefix, "a")
    script(path / "bin/fxstack", body)
    for folder in (path / "bin", path, *path.parents[:2]):
        folder.chmod(0o755)
    user = pwd.getpwuid(os.geteuid()).pw_name if os.geteuid() else "nobody"
    options = {"launch": [], "arguments": ["allreduce"], "timeout": 60, "shared": False}
    return call(prefix, jobs.sample, release="a", user=user, **options)


def test_a_job_runs_as_an_ordinary_user_and_its_result_is_found_in_the_noise(public: Prefix) -> None:
    result = json.dumps({"sample": "allreduce", "uid": "'$(id -u)'"})
    found = job(public, f"echo warming up; echo '[0]<stdout>:{result}[1]<stderr>:bye'")
    assert found == {"sample": "allreduce", "uid": str(os.geteuid() or pwd.getpwnam("nobody").pw_uid)}


@pytest.mark.parametrize("body", ["echo last words", """echo '{"sample": 1}'; echo last words; exit 1"""])
def test_a_job_fails_without_a_result_or_with_a_bad_status(public: Prefix, body: str) -> None:
    with pytest.raises(FxstackError, match=r"(?s)The allreduce job failed.*doctor.*last words"):
        job(public, body)
