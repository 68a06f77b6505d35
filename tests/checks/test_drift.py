"""Drift, and damage to a release's files."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Callable

import pytest

from fxstack import cli
from fxstack._checks import drift
from fxstack._core.files import Json, write_record
from fxstack._core.prefix import Prefix
from fxstack._node.release import integrity
from tests.support import ARCH, script, write


def state(active: str | None = "a", arch: str = "aarch64", **more: object) -> Json:
    sound = {
        "complete": True,
        "missing": [],
        "damaged": [],
        "verified": True,
        "failing": False,
        "offered": [],
    }
    return {"arch": arch, "active": active, **sound, **more}


def drifted(states: Json, planned: Json | None = None) -> dict[str, str]:
    return {node["host"]: " ".join(node["drift"]) for node in drift.judge(states, planned) if node["drift"]}


def test_the_odd_node_out_has_drifted_but_another_architecture_has_not() -> None:
    states = {"cn1": state("b"), "cn2": state(), "cn3": state(), "login": state("x", "x86_64")}
    assert drifted(states) == {"cn1": "Others have a. Run site.yml."}


def test_the_inventory_outranks_the_majority() -> None:
    states = {"cn1": state("b"), "cn2": state(), "cn3": state()}
    assert drifted(states, {"aarch64": "b"}) == dict.fromkeys(("cn2", "cn3"), "site.yml would activate b.")


def test_a_release_that_awaits_promotion_is_no_drift() -> None:
    assert drifted({"cn1": state(offered=["b"])}, {"aarch64": "b"}) == {}


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (state(None), "No release is active"),
        (state(complete=False), "manifest is gone"),
        (state(missing=["/usr/bin/python3.11"]), "needs /usr/bin/python3.11"),
        (state(damaged=list("abcdefg")), "a, b, c, d, e and 2 more"),
        (state(verified=False), "not been verified on this node"),
        (state(failing=True), "failed its last training proof"),
        (state(damaged=None), "no checksums"),
        ({"error": "refused"}, "No answer: refused"),
    ],
)
def test_each_kind_of_drift_is_named(found: Json, words: str) -> None:
    assert words in drifted({"cn1": found})["cn1"]


def test_a_rack_takes_a_few_lines() -> None:
    states = {f"cn{number:03}": state("b" if number == 7 else "a") for number in range(384)}
    lines = drift.render(drift.judge(states)).splitlines()
    assert lines[1:] == ["cn007: b (aarch64)", "  Others have a. Run site.yml.", "Drift on 1 of 384."]


@pytest.fixture
def release(tmp_path: Path) -> Path:
    prefix = Prefix(tmp_path / "Bob's apps", ARCH)
    path = prefix.releases / "tiny-1"
    write(path / "lib/富岳.py", "one")
    script(path / "bin/tool", "true")
    (path / "lib64").symlink_to("lib")
    (path / "etc").mkdir()
    integrity.record(path)
    write_record(path / "manifest.json", {"checksums": integrity.CHECKSUMS})
    prefix.current.symlink_to("releases/tiny-1")
    return path


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("lib/富岳.py", lambda path: path.write_text("two")),
        ("lib/富岳.py", Path.unlink),
        ("bin/tool", lambda path: path.chmod(0o644)),
        ("lib64", lambda path: (path.unlink(), path.symlink_to("bin"))),
        (integrity.CHECKSUMS, lambda path: path.write_text("{")),
        (integrity.CHECKSUMS, Path.unlink),
    ],
)
def test_a_damaged_file_is_named(release: Path, name: str, damage: Callable[[Path], object]) -> None:
    write(release / "lib/__pycache__/new.pyc")
    (release / "bin/tool").chmod(0o555)
    assert integrity.damaged_in(release) == []
    damage(release / name)
    assert integrity.damaged_in(release) == [name]


def test_a_release_from_before_checksums_is_not_called_damaged(release: Path) -> None:
    (release / integrity.CHECKSUMS).unlink()
    write_record(release / "manifest.json", {})
    assert integrity.damaged_in(release) is None


def test_the_command_reads_files_only_when_asked(release: Path, capsys: pytest.CaptureFixture[str]) -> None:
    write(release / "lib/富岳.py", "two")
    words = ["status", "--json", f"--prefix={release.parents[2]}"]
    assert (cli.main(words), cli.main([*words, "--files"])) == (0, 1)
    quick, full = (json.loads(line)["nodes"][0] for line in capsys.readouterr().out.splitlines())
    assert (quick["active"], quick["drift"]) == ("tiny-1", [])
    assert full["drift"][0].startswith("Damaged: lib/富岳.py.")
