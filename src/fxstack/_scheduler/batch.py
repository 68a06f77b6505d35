"""The login node's end of a call that runs as a job: submitting it, watching it and clearing up.

Each job has a private folder on the prefix's file system, with a record of what it was asked to do.
That is how a later run finds it.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any, List

from fxstack._core.boot import PROGRESS, REPLY
from fxstack._core.errors import FxstackError
from fxstack._core.files import (
    Json,
    children,
    delete,
    fingerprint,
    read_record,
    write_atomically,
    write_record,
)
from fxstack._core.mounts import mount_of, table
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, clean_environment, search_path, tail
from fxstack._scheduler import job_status, pjm, slurm
from fxstack._scheduler.job_status import Status

_UNWATCHED_SECONDS = 600  # a run that waits for a job touches its folder far more often
# The shape of an allocation that the playbook itself runs in, and a user's settings that would hide a job.
_MISLEADING = re.compile("SLURM_(?!CONF|JWT|CLUSTERS)|SQUEUE_|SCANCEL_|SBATCH_(WAIT|ARRAY_INX|ERROR)$")
_SCRIPT = """#!/bin/sh
export FXSTACK_JOB_FOLDER={folder}
cd "$FXSTACK_JOB_FOLDER" || exit 1
exec >>log 2>&1 <request
rm request
{command}
"""


def adopt(prefix: Prefix, key: str, job: Json) -> Json:
    """The unfinished job that an earlier run submitted with `key` among its keys, if there is one."""
    answer: Json = {"notes": [], "others": []}
    for folder in _folders(prefix):
        record, status = read_record(folder / "job.json"), _status(folder)
        same = key in record.get("keys", ())
        if status.phase == job_status.ENDED:  # what it found may no longer hold
            if same or time.time() - folder.stat().st_mtime > _UNWATCHED_SECONDS:
                delete(folder)
        elif not same:
            answer["others"].append(f"Job {record['number']} of another run is still {status.phase}")
        elif record["job"] != job and status.phase in (job_status.QUEUED, job_status.STUCK):
            answer["notes"].append(f"Job {record['number']} waited with other settings, and is cancelled")
            finish(prefix, str(folder), cancel=True)
        else:
            return {**answer, **_describe(folder), "adopted": True}
    return answer


def submit(
    prefix: Prefix, executor: str, keys: List[str], title: str, job: Json, command: str, request: Json
) -> Json:
    """Start `command` with `request` as its input, unless a job with the first of `keys` can be adopted."""
    scheduler = _usable(executor)
    answer = adopt(prefix, keys[0], job)
    if answer.get("adopted"):
        return answer
    folder = _new_folder(prefix)
    try:
        name = f"fxstack-{title}-{folder.name[-8:]}"
        request = {**request, "prefix": str(prefix.root)}  # ~ may mean another folder there
        write_atomically(folder / "request", json.dumps(request).encode(), 0o600)
        script = _SCRIPT.format(folder=shlex.quote(str(folder)), command=command)
        write_atomically(folder / "job.sh", script.encode(), 0o700)
        number = _hand_in(scheduler, [*scheduler.submission(name, folder, job), "job.sh"], folder)
        record = {"executor": executor, "number": number, "name": name, "title": title}
        write_record(folder / "job.json", {**record, "keys": keys, "job": job})
    except BaseException:
        delete(folder)  # a job that got in all the same finds no request, and ends at once
        raise
    return {**answer, **_describe(folder), "notes": answer["notes"] + answer["others"]}


def poll(_: Prefix, folder: str, offset: int) -> Json:
    """The job's status, and its progress lines from byte `offset` of its log on."""
    path = Path(folder)
    if not path.is_dir():
        return {"collected": True}
    status = _status(path)  # first: then an ended job's log is whole
    os.utime(folder)
    log = _read(path / "log") if "log" in os.listdir(folder) else b""  # listing makes NFS look again
    whole = log[: log.rfind(b"\n") + 1]
    answer = {**status._asdict(), "offset": len(whole), "progress": _after(PROGRESS, whole[offset:])}
    if status.phase == job_status.ENDED:
        texts = [log, *map(_read, sorted(path.glob("*.err")))]
        lines = b"\n".join(texts).decode("utf-8", "replace").splitlines()
        answer["started"] = (path / "log").exists()
        answer["reply"] = next(map(json.loads, _after(REPLY, whole)), None)
        answer["output"] = tail("\n".join(line for line in lines if line and not line.startswith(REPLY)))
    return answer


def finish(prefix: Prefix, folder: str, cancel: bool) -> None:
    record = read_record(Path(folder, "job.json"))
    if cancel and record:
        attempt([scheduler_named(record["executor"]).CANCEL, record["number"]], 120)
        deadline = time.time() + 60  # while it ends, it may still write
        while _status(Path(folder)).phase == job_status.RUNNING and time.time() < deadline:
            time.sleep(1)
    delete(Path(folder))
    refresh(prefix)


def cancel_all(prefix: Prefix) -> None:
    """End the jobs that killed runs left for this prefix."""
    for folder in _folders(prefix):
        finish(prefix, str(folder), cancel=_status(folder).phase != job_status.ENDED)


def refresh(prefix: Prefix) -> None:
    """NFS goes on denying a file that another node has made, until its folder is opened again."""
    with contextlib.suppress(OSError):
        for folder in (prefix.root, prefix.releases.parent, prefix.releases, *children(prefix.state)):
            children(folder)


def file_system(folder: Path) -> str:
    return str(mount_of(os.path.realpath(folder), table())["fs"])


def scheduler_named(executor: str) -> Any:
    for name in filter(_MISLEADING.match, list(os.environ)):
        del os.environ[name]
    if os.environ.get("SBATCH_CLUSTERS"):  # squeue and scancel must look where sbatch submits
        os.environ.setdefault("SLURM_CLUSTERS", os.environ["SBATCH_CLUSTERS"])
    return {"slurm": slurm, "pjm": pjm}[executor]


def _usable(executor: str) -> Any:
    if os.geteuid() == 0:
        raise FxstackError(
            f"With fxstack_executor: {executor} all work is a job, and jobs never run as root. Connect as "
            "the ordinary user who is to own the prefix, or give that user as become_user."
        )
    scheduler = scheduler_named(executor)
    for program in scheduler.PROGRAMS:
        if not shutil.which(program, path=search_path()):
            raise FxstackError(
                f"fxstack_executor is {executor}, but {os.uname().nodename} has no {program} on its PATH. "
                "Put a login node in the inventory; if a module provides it there, load that in ~/.bashrc."
            )
    return scheduler


def _hand_in(scheduler: Any, command: List[str], folder: Path) -> str:
    os.chdir(str(folder))
    try:
        output = attempt(command, 300, clean_environment(PWD=str(folder)))[1]
    finally:
        os.chdir("/")
    number = scheduler.submitted(output)
    if not number:
        raise FxstackError(
            f"{command[0]} refused the job:\n{tail(output, 10)}\nCheck fxstack_scheduler_queue, _account, "
            f"_time_limit and _options. The command was: {' '.join(map(shlex.quote, command))}"
        )
    return str(number)


def _stem(prefix: Prefix) -> str:
    return f".fxstack-job-{fingerprint(str(prefix.root))}-"


def _places(prefix: Prefix) -> List[Path]:
    """Where a job's folder can be with no other made for it, so that preflight leaves nothing behind."""
    state = [prefix.state] if (prefix.state / "ledger").is_dir() else []
    return [place for place in (*state, prefix.root, *prefix.root.parents) if os.path.exists(place)]


def _folders(prefix: Prefix) -> List[Path]:
    places = [place for place in _places(prefix) if os.access(place, os.R_OK | os.W_OK)]
    found = [folder for place in places for folder in place.glob(_stem(prefix) + "*")]
    return [folder for folder in found if folder.lstat().st_uid == os.geteuid()]


def _new_folder(prefix: Prefix) -> Path:
    place = _places(prefix)[0]
    try:
        return Path(tempfile.mkdtemp(prefix=_stem(prefix), dir=str(place)))
    except OSError as error:
        raise FxstackError(
            f"Cannot write in {place}: {error.strerror}. Set fxstack_prefix to a folder of yours that "
            "compute nodes share."
        ) from None


def _status(folder: Path) -> Status:
    record = read_record(folder / "job.json")
    if not record:  # its run was killed while it submitted
        return Status(job_status.ENDED)
    status: Status = scheduler_named(record["executor"]).status(record["number"], record["name"], folder)
    return status


def _describe(folder: Path) -> Json:
    label = "Job {number} ({title})".format(**read_record(folder / "job.json"))
    return {"folder": str(folder), "label": label, "fs": file_system(folder)}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _after(mark: str, log: bytes) -> List[str]:
    lines = log.decode("utf-8", "replace").split("\n")
    return [line[len(mark) :] for line in lines if line.startswith(mark)]
