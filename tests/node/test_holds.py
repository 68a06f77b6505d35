"""Jobs, venvs and pins keep their release. Real processes take the holds, as a release's Python does."""

import contextlib
import os
import shutil
import subprocess
import sys

import pytest

from fxstack._checks.holds import reasons
from fxstack._node.release import cleanup, history, holds, releases
from tests.support import event, fake_release, prune, write

# The release's path comes on standard input, so that only the lock can show it.
JOB = """
import sys
from fxstack._runtime import holding
release, sys.prefix = input(), input()
holding.hold(release)
open(release + "/etc/in-use").close()
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def old(prefix):
    """Release a, which nothing but a hold would keep."""
    for name in "abc":
        write(fake_release(prefix, name) / "etc/in-use")
        releases.activate(prefix, name, history.current(prefix), event())
    holds.accept_venvs(prefix)
    return prefix.releases / "a"


@contextlib.contextmanager
def job(release, venv=None, **variables):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", JOB], env=variables, text=True, **pipes) as process:
        process.stdin.write(f"{release}\n{venv or release}\n")
        process.stdin.flush()
        assert process.stdout.readline()
        yield process


def why(prefix):
    return reasons({"cn1": holds.of_all(prefix)})


def test_a_job_holds_its_release_until_it_is_killed(prefix, old):
    with job(old) as process:
        assert (prune(prefix, 0), why(prefix)) == ([], {"a": ["a running job"]})
        process.kill()
        process.wait()
        assert prune(prefix, 0) == ["a"]


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "SLURM_PROCID", "HOROVOD_RANK"])
def test_only_the_first_rank_touches_the_prefix(prefix, old, tmp_path, variable):
    with job(old, tmp_path, **{variable: "7"}):
        assert (why(prefix), os.listdir(prefix.holds)) == ({}, [])
    with job(old, **{variable: "0"}):
        assert why(prefix)


def test_a_job_script_between_two_pythons_is_found_by_its_environment(prefix, old, monkeypatch):
    monkeypatch.delenv("FXSTACK_RELEASE", raising=False)
    with job(prefix.releases / "c", FXSTACK_RELEASE=str(old)):
        (reason,) = why(prefix)["a"]
    assert reason.startswith("a job of ") and reason.endswith(" on cn1")


@pytest.fixture
def venv(old, tmp_path):
    folder = tmp_path / "my $(venv)\x1b"
    write(folder / "lib/python3.11/site-packages/release.pth", f"import site; site.addsitedir('{old}/lib')")
    with job(old, folder):
        return folder


def test_a_venv_holds_its_release_until_it_is_deleted(prefix, venv):
    assert prune(prefix, 0) == []
    assert why(prefix)["a"][0].startswith(f"the venv {venv.parent}/my $(venv)? of ")
    shutil.rmtree(venv)
    assert (prune(prefix, 0), os.listdir(prefix.holds)) == (["a"], [])


def test_a_venv_that_moved_to_another_release_lets_go(prefix, venv):
    write(venv / "lib/python3.11/site-packages/release.pth", f"{prefix.releases}/c/lib")
    assert prune(prefix, 0) == ["a"]


def test_a_pin_holds_with_its_note(prefix, old):
    assert [holds.pin(prefix, "a", "for Sato 2027", "me", False) for _ in range(2)] == [None, "for Sato 2027"]
    assert (prune(prefix, 0), why(prefix)) == ([], {"a": ["a pin by me (for Sato 2027)"]})
    holds.pin(prefix, "a", None, "me", False)
    assert prune(prefix, 0) == ["a"]


def test_a_release_from_before_holds_is_kept_until_it_is_named(prefix, old):
    (old / "etc/in-use").unlink()
    assert prune(prefix, 0) == []
    assert "too old to list them" in why(prefix)["a"][0]
    assert cleanup.prune(prefix, 0, [], ["a"], False)[0] == ["a"]


def test_what_another_node_has_found_holds_too(prefix, old):
    assert cleanup.prune(prefix, 0, ["a"], [], False) == (
        [],
        {"a": "it is held", "b": "a rollback goes to it", "c": "it is active"},
    )


def test_removal_keeps_only_what_is_held_and_leaves_no_default(prefix, old):
    assert cleanup.prune(prefix, None, ["a"], [], False) == (["b", "c"], {"a": "it is held"})
    assert (history.current(prefix), releases.usable(prefix)) == (None, ["a"])
