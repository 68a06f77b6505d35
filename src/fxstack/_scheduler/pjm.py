"""The commands of PJM, the scheduler of FX1000 and Fugaku, as the login node runs them."""

import re
from pathlib import Path
from typing import List, Optional

from fxstack._core.files import Json
from fxstack._core.process import attempt, output_of, tail
from fxstack._scheduler import job_status
from fxstack._scheduler.job_status import Status

PROGRAMS = ("pjsub", "pjstat", "pjdel")
CANCEL = "pjdel"

_CODES = {
    1: job_status.CANCELLED,
    2: job_status.REJECTED,
    3: job_status.REJECTED,  # by the site's own check
    7: job_status.PREEMPTED,  # for maintenance
    8: job_status.CANCELLED,  # by the site's own check
    11: job_status.TIME,
    12: job_status.MEMORY,
    13: job_status.DISK,
    18: job_status.PREEMPTED,  # past the least of elapse=MIN-MAX
    20: job_status.NODE,
    22: job_status.NODE,  # its Tofu link
    23: job_status.MEMORY,
}
_ENDINGS = {"EXT": "", "CCL": job_status.CANCELLED, "RJT": job_status.REJECTED}
_WAITING = ("ACC", "QUE", "HLD")
# Some sites' pjstat spells the states out.
_SHORT = {"ACCEPT": "ACC", "QUEUED": "QUE", "HOLD": "HLD", "ERROR": "ERR", "END": "EXT", "CANCEL": "CCL"}
_SHORT.update(EXIT="EXT", REJECT="RJT")


def submission(name: str, _: Path, job: Json) -> List[str]:
    """To be run in the job's folder, where PJM then writes its files. It passes no environment on."""
    minutes, seconds = divmod(job["seconds"], 60)
    command = ["pjsub", "-L", f"node={job.get('shape') or job['nodes']}"]
    command += ["-L", f"elapse={minutes // 60}:{minutes % 60:02}:{seconds:02}"] if job["seconds"] else []
    command += ["-L", f"node-mem={job['memory']}Mi"] if job.get("memory") else []
    command += ["-L", f"rscgrp={job['queue']}"] if job["queue"] else []
    command += ["-g", job["account"]] if job["account"] else []
    command += ["--mpi", f"proc={job['nodes'] * job['ranks_per_node']}"]
    return [*command, *job["options"], "--name", name, "--norestart", "-s"]


def submitted(output: str) -> Optional[str]:
    found = re.search(r"PJM 0000 pjsub Job (\d+) submitted", output)
    return found.group(1) if found else None


def signalling(number: str, signal: str) -> List[str]:
    return ["pjsig", "-s", signal, number]


def status(number: str, name: str, folder: Path) -> Status:
    failed, output = attempt(["pjstat"], 120)
    if failed:
        return Status(job_status.UNKNOWN, detail=tail(output, 3))
    state = state_in(output, number, name)
    if state == "ERR":
        if re.search("NO CURRENT DIR|FILE IO ERROR", output_of("pjstat", "-v", number)):
            state += ": compute nodes do not see the prefix; set fxstack_prefix to a shared folder"
        return Status(job_status.STUCK, detail=state)
    if state and state not in _ENDINGS:
        waits = state in _WAITING
        return Status(job_status.QUEUED, detail=state) if waits else Status(job_status.RUNNING)
    for file in folder.glob("*.stats"):
        code = re.search(r"(?mi)^\s*PJM CODE\s*:\s*(\d+)", file.read_text(encoding="utf-8", errors="replace"))
        if code:
            return Status(job_status.ENDED, _CODES.get(int(code.group(1)), ""), f"PJM CODE {code.group(1)}")
    state = state or state_in(output_of("pjstat", "-H", number), number, name)  # it may never have run
    return Status(job_status.ENDED, _ENDINGS.get(state, ""), state)


def state_in(listing: str, number: str, name: str) -> str:
    """Only columns after the state hold spaces. pjstat cuts names short."""
    column = 3
    for row in map(str.split, listing.splitlines()):
        if row[:1] == ["JOB_ID"] and "STATUS" in row:
            column = row.index("STATUS")
        elif len(row) > column and row[0] == number and name.startswith(row[1]):
            return _SHORT.get(row[column], row[column])
    return ""
