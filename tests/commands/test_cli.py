"""The `fxstack` command: exit statuses, messages and JSON."""

from __future__ import annotations

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

import fxstack
from fxstack import cli
from fxstack._core import own_release
from fxstack._core.files import Json
from fxstack._node.facts import node_facts
from fxstack._stacks import stacks
from tests.support import GIB, output, script
from tests.support.nodes import OPEN_MPI, facts

Capture = pytest.CaptureFixture[str]


def main(line: str) -> object:
    try:
        return cli.main(shlex.split(line))
    except SystemExit as stop:
        return stop.code


@pytest.fixture
def release(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Makes the command run as if from this release."""
    path = script(tmp_path / "aarch64/releases/a/bin/python", "exit 0").parents[1]
    manifest = {"arch": "aarch64", "mpi": OPEN_MPI, "needs": stacks.find("tf2.20").requirements()}
    monkeypatch.setattr(own_release, "running", lambda: own_release.Release(path, manifest))
    return path


def test_the_version_is_printed() -> None:
    assert output(sys.executable, "-m", "fxstack", "--version") == f"fxstack {fxstack.__version__}"


def test_help_imports_nothing_beyond_the_standard_library() -> None:
    code = (
        "import atexit, sys; before = set(sys.modules); "
        "atexit.register(lambda: print(*set(sys.modules) - before)); "
        "from fxstack.cli import main; main(['--help'])"
    )
    text, _, modules = output(sys.executable, "-c", code).rpartition("\n")
    assert all(command in text for command in ("run", "sample", "doctor", "lock", "pin", "import-env"))
    assert {name.partition(".")[0] for name in modules.split()} - sys.stdlib_module_names == {"fxstack"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "COMMAND"),
        ("deploy", "invalid choice"),
        ("run", "nothing to run"),
        ("run --", "nothing to run"),
        ("run --nodes 0 -- true", "1 or more"),
        ("run --ranks-per-node two -- true", "1 or more"),
        ("run --hosts '' -- true", "host list is empty"),
        ("run --hosts cn[1-2] --nodes 3 -- true", "there are 2 hosts"),
        ("run --node 2 -- true", "unrecognized arguments"),
        ("run -- true", "module load fxstack"),
        ("run --time 30 -- true", "such as 1:30:00"),
        ("run --time 0s -- true", "such as 1:30:00"),
        ("run --retries -1 -- true", "0 or more"),
        ("run --submit slurm --memory 28 -- true", "such as 28G"),
        ("run --submit pjm --queue small,node=9 -- true", "not one name"),
        ("run --memory 28G -- true", "--memory needs --submit"),
        ("run --submit slurm --hosts cn1 -- true", "the scheduler picks"),
        ("run --submit pjm --srun -- true", "is for Slurm"),
        ("run --submit pjm -- true", "Give --prefix"),
        ("run --submit pjm --prefix /nowhere -- true", "No release is active in /nowhere"),
        ("sample mnist", "fashion-mnist"),
        ("sample allreduce", "module load fxstack"),
        ("sample fashion-mnist --min-accuracy 85", "such as 0.85"),
        ("lock tf220", "Did you mean tf2.20?"),
    ],
)
def test_bad_input_exits_with_two_and_says_why(line: str, message: str, capsys: Capture) -> None:
    assert main(line) == 2
    printed = capsys.readouterr()
    assert (message in printed.err, printed.out) == (True, "")


@pytest.mark.parametrize("separator", ["--", ""])
def test_options_after_the_command_are_the_commands(release: Path, separator: str, capsys: Capture) -> None:
    assert main(f"run --dry-run --ranks-per-node 2 {separator} python --nodes 9 -- '$a b'") == 0
    words = shlex.split(capsys.readouterr().out)
    assert words[-5:] == [f"{release}/bin/python", "--nodes", "9", "--", "$a b"]
    assert "localhost:2" in words


@pytest.mark.usefixtures("release")
def test_root_may_not_run_jobs(monkeypatch: pytest.MonkeyPatch, capsys: Capture) -> None:
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert main("run -- python") == 2
    assert "do not run as root" in capsys.readouterr().err


def test_doctor_examines_this_host_and_prints_json(capsys: Capture) -> None:
    status, report = main("doctor --json"), json.loads(capsys.readouterr().out)
    assert list(report) == ["format", "host", "release", "ok", "findings"]
    assert (report["host"], report["release"]) == (os.uname().nodename, None)
    assert status == (0 if report["ok"] else 1)


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize(
    ("change", "status", "ids"),
    [
        ({}, 0, []),
        ({"memory_available": 2 * GIB}, 0, ["memory"]),
        ({"install__current": "b"}, 0, ["not-current"]),
        ({"mpis": [{**OPEN_MPI, "version": "5.0.1"}]}, 0, ["mpi-changed"]),
        ({"mpis": []}, 1, ["mpi"]),
    ],
)
def test_doctor_fails_on_errors_but_not_on_warnings(
    monkeypatch: pytest.MonkeyPatch, capsys: Capture, change: Json, status: int, ids: list[str]
) -> None:
    monkeypatch.setattr(node_facts, "facts", lambda *_, **__: facts(**{"install__current": "a", **change}))
    assert main("doctor --json") == status
    findings = json.loads(capsys.readouterr().out)["findings"]
    assert [found["id"] for found in findings] == ids
    assert all(list(found) == ["level", "id", "finding", "fix"] for found in findings)
    assert main("doctor") == status
    assert (findings[0]["fix"] if ids else "Nothing is wrong.") in capsys.readouterr().out
