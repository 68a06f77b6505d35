"""Jobs that prove a release, run as an ordinary user through the release's own `fxstack run`."""

import json
import os
import tempfile
import time
from pathlib import Path
from typing import List, Optional

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, delete, read_record
from fxstack._core.prefix import MANIFEST, Prefix
from fxstack._core.process import attempt, become, tail
from fxstack._node.release import nodes

_ATTRIBUTE_CACHE_SECONDS = 70  # NFS may hide another node's new file for a minute
_QUEUE_SECONDS = 7 * 24 * 3600
_INTO_FILE = 'exec "$@" >"$0/rank-$(uname -n)-$$" 2>&1'


def mpi_of(prefix: Prefix, release: str) -> Optional[Json]:
    return read_record(prefix.releases / release / MANIFEST).get("mpi")


def enter(prefix: Prefix, release: str, user: str, shared: bool) -> Path:
    """Wait until the release shows here, and become the job's user. Returns its path."""
    path = prefix.releases / release
    deadline = time.time() + (_ATTRIBUTE_CACHE_SECONDS if shared else 0)
    while not (path / MANIFEST).is_file():
        if time.time() >= deadline:
            raise FxstackError(f"{path} is not installed here. See the errors of the host that installs it.")
        time.sleep(1)
    become(user)
    if os.geteuid() == 0:
        raise FxstackError("Jobs never run as root. Set fxstack_job_user to an ordinary account.")
    return path


def last_json(output: str, start: str) -> Json:
    results = [line[line.index(start) :] for line in output.splitlines() if start in line]
    return dict(json.JSONDecoder().raw_decode(results[-1])[0]) if results else {}


def sample(
    prefix: Prefix,
    release: str,
    user: str,
    launch: List[str],
    arguments: List[str],
    timeout: int,
    shared: bool,
) -> Json:
    path = enter(prefix, release, user, shared)
    fxstack = str(path / "bin/fxstack")
    command, folder = [fxstack, "sample", *arguments, "--json"], os.environ.get("FXSTACK_JOB_FOLDER")
    if folder:  # a scheduler's job: on Fugaku, no rank's output reaches it
        command = ["/bin/sh", "-c", _INTO_FILE, folder, *command]
    if not any(word.startswith(("--hosts", "--nodes")) for word in launch):
        launch = [*launch, "--nodes=1"]  # the playbook may itself run in a job of many
    options = [*launch, "--oversubscribe", "--log-dir="]  # a proof needs no core for each rank, and no logs
    status, output = attempt([fxstack, "run", *options, "--", *command], timeout)
    if folder:
        output = "\n".join([_rank_output(Path(folder), shared and not status), output])
    result = {} if status else last_json(output, '{"sample"')
    if not result:
        raise FxstackError(
            f"The {arguments[0]} job failed in {path} as {user} (status {status}). "
            f"`{fxstack} doctor` may say why. The job ended with:\n{tail(output, 40)}"
        )
    return result


def submit_sample(
    prefix: Prefix,
    release: str,
    user: str,
    launch: List[str],
    arguments: List[str],
    folder: str,
    shared: bool,
) -> Json:
    """As `sample`, in a Slurm job. Has `not_run`, and why, if the scheduler never let it end by itself."""
    fxstack = str(enter(prefix, release, user, shared) / "bin/fxstack")
    try:
        logs = Path(tempfile.mkdtemp(prefix="fxstack-proof-", dir=os.path.expanduser(folder)))
    except OSError as error:
        return {"not_run": f"{user} cannot write in {folder}: {error.strerror}. Set fxstack_train_dir."}
    os.chdir(str(logs))
    options = ["--submit=slurm", *launch, "--oversubscribe", "--grace=10s", f"--log-dir={logs}"]
    command = [fxstack, "run", *options, "--", fxstack, "sample", *arguments, "--json"]
    status, output = attempt(command, _QUEUE_SECONDS)
    result = {} if status else last_json(output, '{"sample"')
    endings = [read_record(file).get("failure") or {} for file in logs.glob("*/result.json")]
    if result or not os.listdir(str(logs)):
        delete(logs)
    if not result and not any(ending.get("rank") is not None for ending in endings):
        return {"not_run": tail(output, 10)}
    if not result:
        raise FxstackError(f"The {arguments[0]} job failed as {user}. It ended with:\n{tail(output, 40)}")
    return result


def verify(
    prefix: Prefix,
    release: str,
    user: str,
    launch: List[str],
    timeout: int,
    shared: bool,
    starts: Optional[Json],
) -> Json:
    """An allreduce. `starts` is a stack's `verify`, on the node that checks it."""
    result = sample(prefix, release, user, launch, ["allreduce"], timeout, shared)
    if starts:
        require_starting(prefix.releases / release, starts, timeout)
    return {**result, "software": nodes.software()}


def require_starting(path: Path, starts: Json, timeout: int) -> None:
    command = [str(path / "bin/python"), "-I", "-m", "fxstack._runtime.start_check", json.dumps(starts)]
    output = attempt(command, timeout)[1]
    failures = last_json(output, '{"failures"').get("failures", ["Python ended early:\n" + tail(output, 5)])
    if failures:
        raise FxstackError(
            "\n".join(failures)
            + "\nCorrect the stack's packages, or its `verify` section, and lock it again."
        )


def _rank_output(folder: Path, patient: bool) -> str:
    deadline = time.time() + (_ATTRIBUTE_CACHE_SECONDS if patient else 0)
    while True:
        files = sorted(folder.glob("rank-*"))
        output = "\n".join(file.read_text(encoding="utf-8", errors="replace") for file in files)
        if '{"sample"' in output or time.time() >= deadline:
            return output
        time.sleep(1)
