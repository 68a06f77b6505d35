"""The `lab` command's refusals, which need no container."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

LAB = Path(__file__).parents[2] / "molecule/lab/lab"


def lab(*args: str, **env: str) -> subprocess.CompletedProcess[str]:
    # With no PATH there is no engine, so a missed refusal cannot touch a running lab.
    clean = {name: value for name, value in os.environ.items() if not name.startswith("FXSTACK_LAB_")}
    argv = [sys.executable, str(LAB), *args]
    return subprocess.run(argv, env={**clean, "PATH": "", **env}, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("number", ["x", "-1", "01", "100", "../0"])
def test_a_bad_lab_id_is_refused(number: str) -> None:
    done = lab("down", FXSTACK_LAB_ID=number)
    assert done.returncode == 2
    assert "FXSTACK_LAB_ID must be a number from 0 to 99" in done.stderr


def test_an_unknown_node_is_refused_with_the_choices() -> None:
    done = lab("up", "cn1", "cn64")
    assert done.returncode == 2
    assert "'cn64': choose from login, and cn1 to cn63" in done.stderr


def test_an_unknown_engine_is_refused() -> None:
    done = lab("image", FXSTACK_LAB_ENGINE="lxc")
    assert done.returncode == 2
    assert "must be podman or docker" in done.stderr


def test_with_no_engine_each_is_accounted_for() -> None:
    done = lab("image")
    assert done.returncode == 1
    assert "podman is not installed\ndocker is not installed" in done.stderr


def test_no_labs_volume_name_begins_anothers(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.syspath_prepend(LAB.parent)
    from fxlab.settings import Lab

    names = [Lab(number).volume for number in range(100)]
    assert [name for name in names if sum(other.startswith(name) for other in names) > 1] == []


def test_no_two_nodes_share_a_port(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.syspath_prepend(LAB.parent)
    from fxlab.settings import ALL_NODES, Lab

    ports = [Lab(number).port(node) for number in range(100) for node in ALL_NODES]
    assert len(set(ports)) == len(ports)
    assert max(ports) < 32768
