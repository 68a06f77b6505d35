"""What `fxstack run` takes from the Slurm or PJM job around it. Dry runs: no host is contacted."""

from __future__ import annotations

import math
import os
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fxstack import cli
from fxstack._core import own_release
from fxstack._core.errors import BadInputError
from fxstack._runtime.launch import allocation, deadline
from fxstack._runtime.launch.request import Request
from tests.support import output, script
from tests.support.nodes import FUJITSU_MPI, OPEN_MPI

NODES = "SLURM_JOB_NODELIST=cn[1-3] SLURMD_NODENAME=cn1"
SLURM = f"{NODES} SLURM_NTASKS=12 SLURM_TASKS_PER_NODE=4(x3)"
UNEVEN = f"{NODES} SLURM_NTASKS=8 SLURM_TASKS_PER_NODE=3(x2),2"
PJM = "PJM_JOBID=7 PJM_NODE=3 PJM_PROC_BY_NODE=4 PJM_MPI_PROC=12"


@pytest.mark.parametrize(
    ("mpi", "job", "options", "status", "words"),
    [
        (OPEN_MPI, SLURM, "", 0, "-np 12 --host cn1:4,cn2:4,cn3:4 "),
        (OPEN_MPI, SLURM, "--nodes 2", 0, "-np 8 --host cn1:4,cn2:4 "),
        (OPEN_MPI, SLURM, "--nodes 1", 0, "-np 4 --host localhost:4 "),
        (OPEN_MPI, SLURM, "--ranks-per-node 2", 0, "-np 6 --host cn1:2,cn2:2,cn3:2 "),
        (OPEN_MPI, SLURM, "--hosts cn2", 0, "-np 1 --host cn2:1 "),
        (OPEN_MPI, SLURM, "--srun", 0, "--ntasks=12 --ntasks-per-node=4 --nodelist cn1,cn2,cn3 "),
        (OPEN_MPI, SLURM, "--nodes 4", 2, "there are 3 hosts"),
        (None, SLURM, "", 0, "-np 12 -H cn1:4,cn2:4,cn3:4 "),
        (OPEN_MPI, f"{NODES} SLURM_TASKS_PER_NODE=48(x3)", "", 0, "-np 3 "),  # cores, not tasks
        (OPEN_MPI, f"{NODES} SLURM_NTASKS_PER_NODE=2", "", 0, "-np 6 "),
        (OPEN_MPI, UNEVEN, "", 2, "unevenly (3(x2),2)"),
        (OPEN_MPI, UNEVEN, "--nodes 2", 0, "-np 6 "),
        (OPEN_MPI, UNEVEN, "--ranks-per-node 2", 0, "-np 6 "),
        (OPEN_MPI, "SLURM_JOB_NODELIST=cn9", "", 0, "--host cn9:1 "),  # salloc's shell, on the login node
        (OPEN_MPI, f"{SLURM} SLURM_STEP_NUM_TASKS=12", "", 0, "-np 1 --host localhost:1 "),
        (OPEN_MPI, f"{SLURM} SLURM_STEP_NUM_TASKS=12 SLURM_PTY_PORT=1", "", 0, "-np 12 "),
        (FUJITSU_MPI, PJM, "", 0, "mpiexec -n 12 "),
        (FUJITSU_MPI, PJM, "--nodes 2", 0, "mpiexec -n 8 "),
        (FUJITSU_MPI, f"{PJM} PJM_MPI_PROC=10", "", 2, "10 processes do not fill 3 nodes"),
        (OPEN_MPI, PJM, "", 2, "Give --nodes 1"),
        (None, PJM, "", 2, "Give --nodes 1"),
        (None, PJM, "--nodes 1", 0, "-np 4 -H localhost:4 "),
        (OPEN_MPI, "", "", 0, "-np 1 --host localhost:1 "),
    ],
)
def test_the_default_is_all_that_the_job_was_given(
    tmp_path: Path, monkeypatch, capsys, mpi, job: str, options: str, status: int, words: str
) -> None:
    release = own_release.Release(script(tmp_path / "bin/python", "").parents[1], {"mpi": mpi})
    monkeypatch.setattr(own_release, "required", lambda: release)
    monkeypatch.setattr(os, "environ", dict(word.split("=") for word in job.split()))
    assert cli.main(["run", *shlex.split(options), "--dry-run", "python"]) == status
    assert words in "".join(capsys.readouterr())


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 12)), min_size=1), st.data())
def test_any_spread_of_tasks_gives_its_one_count_or_is_refused(runs, data: st.DataObject) -> None:
    listed = ",".join(f"{count}(x{times})" if times > 1 else str(count) for count, times in runs)
    counts = [count for count, times in runs for _ in range(times)]
    nodes = data.draw(st.integers(1, len(counts)))
    job = {"SLURM_JOB_NODELIST": "cn", "SLURM_NTASKS": str(sum(counts)), "SLURM_TASKS_PER_NODE": listed}
    if len(set(counts[:nodes])) == 1:
        assert allocation.ranks_per_node(nodes, job) == counts[0]
    else:
        with pytest.raises(BadInputError, match="unevenly"):
            allocation.ranks_per_node(nodes, job)


@pytest.mark.parametrize(
    ("shown", "seconds"),
    [("0:59", 59), ("1:02:03", 3723), ("2-00:00:01", 172801), ("UNLIMITED", math.inf), ("NOT_SET", math.inf)],
)
def test_slurm_tells_the_time_that_is_left(tmp_path: Path, monkeypatch, shown: str, seconds: float) -> None:
    script(tmp_path / "squeue", f"echo 17 9:09; echo 7 {shown}")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert allocation.seconds_left({"SLURM_JOB_NODELIST": "cn1", "SLURM_JOB_ID": "7"}) == seconds


def test_pjms_limit_counts_from_the_start_of_the_jobs_script() -> None:
    code = "import os; from fxstack._runtime.launch import allocation\n"
    code += "print(allocation.seconds_left(os.environ))"
    job = {"PATH": os.defpath, "PJM_JOBID": "7", "PJM_ELAPSE_LIMIT": "9000"}
    left = output("sh", "-c", 'sleep 1; "$0" -c "$1"; true', sys.executable, code, env=job)
    assert 8000 < float(left) <= 8999


@pytest.mark.parametrize(
    ("grace", "limit", "expected"),
    [(None, math.inf, (120, 130)), (None, 7200, (120, 130)), (None, 60, (12, 15)), (600, 7200, (600, 610))],
)
def test_the_grace_ends_before_the_schedulers_limit(grace: int | None, limit: float, expected) -> None:
    assert deadline.reserve(grace, limit) == expected


def test_a_job_that_an_admin_has_extended_goes_on(monkeypatch) -> None:
    now, end = [0], [7200]
    monkeypatch.setattr(deadline.time, "monotonic", lambda: now[0])
    limit = deadline.Deadline(Request(["x"], seconds=99_999), lambda: end[0] - now[0])
    end[0] = 9000
    for now[0], reached in ((7069, False), (7071, False), (8869, False), (8871, True)):
        assert bool(limit.reached()) == reached
