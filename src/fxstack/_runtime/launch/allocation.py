"""What the Slurm or PJM job around us was given: its nodes, the ranks on each, and its time."""

from __future__ import annotations

import contextlib
import math
import os
import re
import shutil
import time
from pathlib import Path
from typing import Mapping

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.launch import environment
from fxstack._runtime.launch.topology import text_of
from fxstack._scheduler import hostlist, slurm

_IN_MEMORY = "/worktmp"


def scheduler_of(inherited: Mapping[str, str]) -> str:
    """Whose allocation this process is in, if any."""
    return "slurm" if inherited.get("SLURM_JOB_NODELIST") else "pjm" if inherited.get("PJM_JOBID") else ""


def local_folder(inherited: Mapping[str, str], room: int) -> str:
    """A PJM job's own folder on each node, if it has one of `room` bytes or more; else ""."""
    # PJM_LOCALTMP has size 0 unless the job asked for it. /worktmp counts as the job's memory.
    for folder in (inherited.get("PJM_LOCALTMP", ""), _IN_MEMORY) if scheduler_of(inherited) == "pjm" else ():
        with contextlib.suppress(OSError):
            if os.access(folder, os.W_OK | os.X_OK) and shutil.disk_usage(folder).total >= room:
                return folder
    return ""


def spans_nodes(scheduler: str, mpi: Json | None) -> bool:
    """Whether the scheduler itself can start this MPI's ranks on other nodes."""
    return mpi is not None and (scheduler == "slurm" or mpi["kind"] == "fujitsu")


def number(inherited: Mapping[str, str], name: str) -> int:
    text = inherited.get(name, "")
    return int(text) if text.isdecimal() else 0


def hosts(mpi: Json | None, nodes: int | None, inherited: Mapping[str, str]) -> list[str]:
    """Where a run without `--hosts` looks for its `nodes`: in all of this job, else at this node."""
    scheduler = scheduler_of(inherited)
    if not scheduler or (not nodes and _is_one_of_many_tasks(inherited)):
        return ["localhost"]
    if scheduler == "slurm":
        names = hostlist.parse(inherited["SLURM_JOB_NODELIST"])
        # salloc's shell is on the login node.
        inside = "SLURMD_NODENAME" in inherited or os.uname().nodename.partition(".")[0] in names
    else:  # PJM tells only how many, and its mpiexec takes no names
        names, inside = [f"node{index}" for index in range(number(inherited, "PJM_NODE") or 1)], True
    if inside and 1 in (nodes, len(names)):
        return ["localhost"]
    if scheduler == "pjm" and not spans_nodes(scheduler, mpi):  # under Slurm, Gloo has names for SSH
        raise BadInputError(
            "This release has no MPI that PJM can start on the job's other nodes. "
            "Give --nodes 1 to use this node alone, or --hosts if SSH reaches them."
        )
    return names


def ranks_per_node(nodes: int, inherited: Mapping[str, str]) -> int:
    """As many as the job asked for on its first `nodes`."""
    scheduler = scheduler_of(inherited)
    if scheduler == "pjm":
        each, total = number(inherited, "PJM_PROC_BY_NODE") or 1, number(inherited, "PJM_MPI_PROC")
        if 0 < total < each * nodes:
            raise BadInputError(
                f"This job's {total} processes do not fill {nodes} nodes with {each} each. "
                "Give --nodes and --ranks-per-node."
            )
        return each
    if not scheduler or _is_one_of_many_tasks(inherited):
        return 1
    # For a job that asked for no tasks, SLURM_TASKS_PER_NODE counts cores. srun starts one on each node.
    listed = inherited.get("SLURM_TASKS_PER_NODE", "") if number(inherited, "SLURM_NTASKS") else ""
    counts = set()
    for count, times in re.findall(r"(\d+)(?:\(x(\d+)\))?", listed):
        if nodes > 0:
            counts.add(int(count))
        nodes -= int(times or 1)
    if len(counts) > 1:
        raise BadInputError(
            f"Slurm spread this job's tasks unevenly ({listed[:200]}), but all nodes run as many ranks. "
            "Give --ranks-per-node, or submit with --ntasks-per-node."
        )
    return max(counts, default=0) or number(inherited, "SLURM_NTASKS_PER_NODE") or 1


def _is_one_of_many_tasks(inherited: Mapping[str, str]) -> bool:
    """As in `srun -N 4 fxstack run ...`, where each of the four would otherwise take all the nodes."""
    return number(inherited, "SLURM_STEP_NUM_TASKS") > 1 and "SLURM_PTY_PORT" not in inherited


def seconds_left(inherited: Mapping[str, str]) -> float:
    """Until the scheduler ends this job. Infinite if there is none, or it does not tell."""
    scheduler = scheduler_of(inherited)
    if scheduler == "slurm" and inherited.get("SLURM_JOB_ID"):
        return slurm.seconds_left(inherited["SLURM_JOB_ID"])
    if scheduler == "pjm" and number(inherited, "PJM_ELAPSE_LIMIT"):
        return number(inherited, "PJM_ELAPSE_LIMIT") - _age_of_script(inherited["PJM_JOBID"])
    return math.inf


def _age_of_script(job: str) -> float:
    """PJM tells no start time. The job's script is our oldest ancestor that has the job's number."""
    pid, age = os.getpid(), 0.0
    with contextlib.suppress(OSError, IndexError):
        while environment.at_start(pid).get("PJM_JOBID") == job:
            fields = text_of(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()
            age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[19]) / os.sysconf("SC_CLK_TCK")
            pid = int(fields[1])
    return age
