"""Slurm's commands, as the login node runs them."""

import math
import re
from pathlib import Path
from typing import List, Optional

from fxstack._core.files import Json
from fxstack._core.process import attempt, output_of, tail
from fxstack._scheduler import job_status
from fxstack._scheduler.job_status import Status

PROGRAMS = ("sbatch", "squeue", "scancel")
CANCEL = "scancel"
_SHARING = ("-c", "--cpus-per-task", "-s", "--oversubscribe")

_ENDINGS = {
    "COMPLETED": "",
    "FAILED": "",
    "TIMEOUT": job_status.TIME,
    "PREEMPTED": job_status.PREEMPTED,
    "CANCELLED": job_status.CANCELLED,
    "DEADLINE": job_status.CANCELLED,
    "OUT_OF_MEMORY": job_status.MEMORY,
    "NODE_FAIL": job_status.NODE,
    "BOOT_FAIL": job_status.NODE,
}
# Unless the site enforces limits at submission, Slurm accepts such a job and keeps it waiting for ever.
# InvalidAccount is not one: any job has that while the controller cannot get its list of accounts.
_HOPELESS = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|(QOS|Assoc)Max\w+Per(Job|Node)\w*|BadConstraints|"
    r"QOSMin\w+|(QOS|Account)NotAllowed|MaxMemPerLimit|InvalidQOS|ReservationDeleted|"
    r"DependencyNeverSatisfied|.*requeued.held"
)


def submission(name: str, folder: Path, job: Json) -> List[str]:
    command = ["sbatch", f"--nodes={job['nodes']}", f"--ntasks-per-node={job['ranks_per_node']}"]
    command += [f"--time={job['seconds'] // 60}:{job['seconds'] % 60:02}"] if job["seconds"] else []
    command += [f"--mem={job['memory']}M"] if job.get("memory") else []
    command += [f"--partition={job['queue']}"] if job["queue"] else []
    command += [f"--account={job['account']}"] if job["account"] else []
    if not any(word.startswith(_SHARING) for word in job["options"]):
        command.append("--exclusive")  # else a build gets one core
    # The login node's environment may hold a proxy password, and paths for another architecture.
    command += ["--export=NONE", *job["options"], "--parsable", "--no-requeue", f"--job-name={name}"]
    return [*command, f"--chdir={folder}", "--output=scheduler.err"]


def submitted(output: str) -> Optional[str]:
    found = re.search(r"(?m)^(\d+)(;\S+)?$", output)
    return found.group(1) if found else None


def status(number: str, name: str, folder: Path) -> Status:
    failed, output = attempt(
        ["squeue", "--noheader", "--states=all", f"--jobs={number}", "--format=%j|%T|%r|%N|%P"], 120
    )
    if failed and "Invalid job id" not in output:
        return Status(job_status.UNKNOWN, detail=tail(output, 3))
    row = re.search(rf"(?m)^{re.escape(name)}\|(\w+)\|(.*)\|(.*)\|(.*)$", output)  # numbers come again
    if not row:
        return _forgotten(number, folder)
    state, reason, nodes, partitions = row.groups()
    if state in _ENDINGS:
        return Status(job_status.ENDED, _ENDINGS[state], f"{state} on {nodes}" if nodes else state)
    if state != "PENDING":
        return Status(job_status.RUNNING, detail=nodes)
    # With several partitions, the reason is that of the last one tried, and another may take the job.
    phase = job_status.STUCK if _HOPELESS.fullmatch(reason) and "," not in partitions else job_status.QUEUED
    return Status(phase, detail="" if reason == "None" else reason)


def signalling(number: str, signal: str) -> List[str]:
    """The command that sends it to the job's script alone."""
    return ["scancel", "--batch", f"--signal={signal}", number]


def seconds_left(number: str) -> float:
    # The number of an array's last job is also that of the whole array.
    shown = attempt(["squeue", "--noheader", f"--jobs={number}", "--format=%A %L"], 10)[1]
    found = re.search(rf"(?m)^{re.escape(number)} (?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$", shown)
    if not found:
        return math.inf
    return sum(int(part or 0) * unit for part, unit in zip(found.groups(), (86400, 3600, 60, 1)))


def is_out_of_time(number: str) -> bool:
    shown = attempt(["squeue", "--noheader", "--states=all", f"--jobs={number}", "--format=%T %r"], 5)[1]
    return bool({"TIMEOUT", "TimeLimit"} & set(shown.split()))


def _forgotten(number: str, folder: Path) -> Status:
    """squeue knows an ended job for minutes only, and not every site keeps accounts."""
    shown = output_of("sacct", "--noheader", "--parsable2", "--allocations", "--format=State", "-j", number)
    state = next(iter(shown.split()), "")
    errors = folder / "scheduler.err"
    if not state and errors.is_file() and b"DUE TO TIME LIMIT" in errors.read_bytes():
        state = "TIMEOUT"
    return Status(job_status.ENDED, _ENDINGS.get(state, ""), state)
