"""`fxstack accept` with real mpirun and the PJM double, in a release without TensorFlow: every run fails.

The molecule scenario `acceptance` has runs that succeed, on two nodes.
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Iterator

import pytest
import yaml

from fxstack._core.files import Json
from fxstack._core.own_release import Release
from fxstack._runtime.accept import fleet
from tests.runtime.launch.test_jobs import HOST, User, installed, pjm  # noqa: F401
from tests.support import PATIENCE, run, script, wait_for, write

ONE = ["resnet50", "--layout=1x1"]


@pytest.fixture
def user(installed: User) -> Iterator[User]:  # noqa: F811
    packages = next(installed.release.glob("lib/python*/site-packages"))
    if not (packages / "yaml").exists():
        shutil.copytree(Path(yaml.__file__).parent, packages / "yaml")
        (installed.release / "share/samples/official").mkdir(parents=True)
    installed.manifest.update(stack="tf2.20", compiler={})
    installed.begin()
    yield installed
    (packages / "tensorflow.py").unlink(missing_ok=True)


def accept(user: User, *words: str, **variables: str) -> subprocess.CompletedProcess[str]:
    return run(user.release / "bin/fxstack", "accept", *words, **user.options(**variables))


def errors(report: Json) -> list[tuple[str, ...]]:
    return [(each["node"], each["layout"], each["error"].splitlines()[0]) for each in report["runs"]]


def test_a_failed_run_or_a_lost_host_loses_no_other(user: User) -> None:
    script(user.temporary / "bin/ssh", "echo 'ssh: No route to host' >&2; exit 255")
    words = [*ONE, "maskrcnn", "--hosts=zz.invalid,localhost", "--parallel=1", "--json"]
    done = accept(user, *sorted(words), PATH=f"{user.temporary}/bin:/usr/bin:/bin")
    assert done.stdout, done.stderr
    *runs, lost = errors(json.loads(done.stdout))
    assert (done.returncode, lost) == (1, ("zz.invalid", "", "ssh: No route to host"))
    assert [(node, "No module named" in error) for node, _, error in runs] == [(HOST, True)] * 2
    assert len(list(user.home.glob("fxstack-accept-*/*"))) == 4


@pytest.mark.parametrize(
    ("words", "variables", "message"),
    [
        (["resnet50", "maskrcnn", "--layout=1x1", "--set=maskrcnn.data=no"], {}, f"On {HOST}, maskrcnn: "),
        (["resnet50", "--layout=999x999"], {}, "needs more than the"),
        (["--hosts=cn[1"], {}, "unmatched bracket"),
        (["--nodes=2"], {}, "there are 1 hosts"),
        ([], {"FXSTACK_RANK": "0"}, "without `fxstack run`"),
    ],
)
def test_bad_input_is_refused_before_any_run(user: User, words, variables, message) -> None:
    done = accept(user, *words, **variables)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert os.listdir(user.home) + os.listdir(user.temporary) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_no_process_outlives_it_and_ctrl_c_keeps_the_reports(user: User, number: int) -> None:
    hangs = "import time; open('started', 'w'); time.sleep(600)"
    write(next(user.release.glob("lib/python*/site-packages")) / "tensorflow.py", hangs)
    command = [user.release / "bin/fxstack", "accept", "maskrcnn", *ONE, "--output=out"]
    null = subprocess.DEVNULL
    with subprocess.Popen(command, start_new_session=True, stdout=null, **user.options()) as process:
        wait_for(lambda: (user.home / "started").exists() or process.poll() is not None)
        os.killpg(process.pid, number)
        status = process.wait(PATIENCE)
    if number == signal.SIGKILL:
        wait_for(lambda: not user.processes())
        assert status == -number
    else:
        assert (status, user.processes()) == (1, [])
        report = json.loads((user.home / "out/report.json").read_text())
        assert errors(report) == [(HOST, "1x1", "The run was interrupted.")] * 2


def test_under_pjm_its_mpiexec_starts_the_ranks_and_what_it_cannot_place_is_refused(user, pjm) -> None:  # noqa: F811
    job = {"PJM_JOBID": "7", "PJM_NODE": "1", "PJM_MPI_PROC": "1", "PJM_PROC_BY_NODE": "1"}
    ((_, _, error),) = errors(json.loads(accept(user, *ONE, "--json", **job).stdout))
    assert ("No module named" in error, (user.home / "output.7").is_dir()) == (True, True)
    done = accept(user, "--nodes=2", **{**job, "PJM_NODE": "2"})
    assert (done.returncode, "cannot start a run on a node of its choice" in done.stderr) == (2, True)
    if len(os.sched_getaffinity(0)) > 1:
        done = accept(user, "resnet50", "--layout=2x1", **job)
        assert (done.returncode, "Give it a job with --mpi proc=2" in done.stderr) == (2, True)


def test_a_jobs_nodes_are_reached_by_srun_and_others_by_ssh() -> None:
    release, job = Release(Path("/my prefix/r"), {}), {"SLURM_JOB_NODELIST": "cn[08-10]"}
    inside, outside, here = (fleet.command_for(host, release, job) for host in ("cn09", "cn9", HOST))
    assert (inside[0], "--nodelist=cn09" in inside, inside[-4:]) == ("srun", True, here)
    assert (outside[0], outside[-2:]) == (
        "ssh",
        ["cn9", "'/my prefix/r/bin/python' -I -m fxstack._runtime.accept.node"],
    )
