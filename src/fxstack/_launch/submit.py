"""`fxstack run --submit`: a job script that calls `fxstack run` on the job's nodes, and watching that job."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from fxstack._errors import BadInputError, FxstackError
from fxstack._files import Json, write_atomically
from fxstack._launch import command, job, logs
from fxstack._launch.request import Request
from fxstack._node import batch, job_status
from fxstack._node.job_status import Status
from fxstack._node.probe import NETWORK_FILE_SYSTEMS
from fxstack._node.process import attempt, clean_environment, search_path, tail
from fxstack._release import Release

_SCRIPT = "job.sh"
_NOT_PASSED = ("FXSTACK_RELEASE", "FXSTACK_PREFIX", "PYTHONHOME")
_SILENT_SECONDS = 900  # a scheduler that does not answer for so long is given up
_ATTRIBUTE_CACHE_SECONDS = 70  # NFS may hide another node's new file for a minute
_ENDINGS = {
    job_status.TIME: "reached its time limit. Raise --time, or give --retries",
    job_status.MEMORY: "ran out of memory. Lower the batch size or --ranks-per-node, or raise --memory",
    job_status.NODE: "lost a node",
    job_status.PREEMPTED: "was preempted",
    job_status.CANCELLED: "was cancelled",
    job_status.REJECTED: "was rejected",
    job_status.DISK: "reached its disk limit",
}
_WORTH_ANOTHER = (job_status.TIME, job_status.NODE, job_status.PREEMPTED)


@dataclass(frozen=True)
class Submission:
    scheduler: str
    folder: Path
    name: str
    command: list[str]  # to be run in the folder
    script: str

    def as_shell(self) -> str:
        """What `run` does, for --dry-run."""
        end, folder = f"END-{self.folder.name}", shlex.quote(str(self.folder))
        write = f"cat >{_SCRIPT} <<'{end}' &&\n{self.script}{end}"
        return f"mkdir -p -m 700 {folder} && cd {folder} && {write}\n{shlex.join(self.command)}"


def plan(
    scheduler: str,
    resources: Json,
    request: Request,
    prefix: Path | None,
    release: Release | None,
    folder: Path,
    inherited: Mapping[str, str],
) -> Submission:
    """The job takes `release`, which we run in, if it suits its nodes; else `prefix`'s active one."""
    if ":" in request.command:
        raise BadInputError(
            "mpirun and srun read a lone : as the start of another program. Write --option=:."
        )
    if prefix and not any(prefix.glob("*/current/bin/fxstack")):
        raise BadInputError(f"No release is active in {prefix}. Give --prefix the value of fxstack_prefix.")
    quote = shlex.quote
    own = release.manifest.get("environment", {}) if release else {}  # another release has its own
    passed = {
        name: value
        for name, value in sorted(inherited.items())
        if name.startswith(command.FORWARDED) and name.isidentifier()
        if name not in _NOT_PASSED and own.get(name) != value
    }
    lines = [
        "#!/bin/sh",
        f"folder={quote(str(folder))}",
        'exec >>"$folder/stdout" 2>>"$folder/stderr" </dev/null',
        "trap : TERM XCPU  # outlast the scheduler's warning, so that the ranks can be stopped",
        *(f"export {name}={quote(value)}" for name, value in passed.items()),
        f'release={quote(str(prefix))}/"$(uname -m)"/current' if prefix else "release=",
    ]
    if release:
        paths = [
            f"{name}={quote(inherited[name])}" for name in ("PATH", "LD_LIBRARY_PATH") if name in inherited
        ]
        lines += [f'if [ "$(uname -m)" = {quote(release.manifest["arch"])} ]; then']
        lines += [f"    release={quote(str(release.path))}", *(f"    export {path}" for path in paths), "fi"]
    words = shlex.join([f"--nodes={resources['nodes']}", *_options(request), "--", *request.command])
    lines += [
        '[ -x "$release/bin/fxstack" ] || echo "fxstack: $(uname -n) sees no release for $(uname -m)." >&2',
        f'cd {quote(os.getcwd())} && "$release/bin/fxstack" run --job-folder="$folder" {words}',
        'status=$?; echo $status >"$folder/status"; exit $status',
    ]
    name = f"fxstack-run-{folder.name[-6:]}"
    shape = {**resources, "ranks_per_node": request.ranks_per_node, "seconds": request.seconds}
    words_of_submission = batch.scheduler_named(scheduler).submission(name, folder, shape)
    return Submission(scheduler, folder, name, [*words_of_submission, _SCRIPT], "\n".join(lines) + "\n")


def _options(request: Request) -> list[str]:
    chosen = {
        f"--ranks-per-node={request.ranks_per_node}": True,
        f"--cores-per-rank={request.cores_per_rank}": request.cores_per_rank,
        f"--bind={request.bind}": request.bind != "all",
        "--oversubscribe": request.oversubscribe,
        "--srun": request.srun,
        "--tf-config" if request.tf_config else "--no-tf-config": request.tf_config is not None,
        "--label": request.label,
        f"--retries={request.retries}": request.retries,
        f"--stage-dir={request.stage_dir}": request.stage_dir,
    }
    return [option for option, wanted in chosen.items() if wanted]


def run(submission: Submission, retries: int, detach: bool) -> int:
    scheduler, folder = batch.scheduler_named(submission.scheduler), submission.folder
    for program in scheduler.PROGRAMS:
        if not shutil.which(program, path=search_path()):
            raise BadInputError(f"{os.uname().nodename} has no {program}. Submit from a login node.")
    logs.create(folder)
    write_atomically(folder / _SCRIPT, os.fsencode(submission.script), 0o700)
    os.chdir(folder)  # PJM writes its files where pjsub runs
    output = _Output(folder)
    with job.noting_signals() as signals:
        for count in range(1, retries + 2):
            number = _hand_in(scheduler, submission)
            logs.say(f"Job {number} is submitted. Its output and logs are in {folder}")
            if detach:
                print(number)
                return 0
            status = _follow(scheduler, number, submission, output, signals)
            code = _exit_status(folder, output, patient=not status.cause and not signals)
            if code == 0:
                return 0
            if status.cause:
                logs.say(f"Job {number} ({status.detail}) {_ENDINGS[status.cause]}.")
            elif code is None:
                said = "".join(file.read_text(errors="replace") for file in sorted(folder.glob("*.err")))
                logs.say(f"Job {number} left no status. Do its nodes see {folder}?\n{tail(said)}".strip())
            if signals or status.cause not in _WORTH_ANOTHER or max(count, job.attempts_in(folder)) > retries:
                break
            for stale in [folder / "status", *folder.glob("*.stats")]:  # they would speak for the next job
                with contextlib.suppress(FileNotFoundError):
                    stale.rename(folder / f"{stale.name}.{number}")
    return 2 if code == 2 else 1


def _hand_in(scheduler: Any, submission: Submission) -> str:
    said = attempt(submission.command, 300, clean_environment(PWD=str(submission.folder)))[1]
    number = scheduler.submitted(said)
    if not number:
        if os.listdir(submission.folder) == [_SCRIPT]:
            shutil.rmtree(submission.folder)
        raise BadInputError(
            f"{submission.command[0]} refused the job:\n{tail(said, 10)}\nCheck --queue, --account, --nodes, "
            f"--time and --memory. The command was: {shlex.join(submission.command)}"
        )
    return str(number)


def _follow(
    scheduler: Any, number: str, submission: Submission, output: _Output, signals: list[signal.Signals]
) -> Status:
    """Until the job has ended. A signal cancels it, but for a hang-up: a closed terminal costs no job."""
    status, stuck, cancelled = Status(""), "", False
    began = answered = time.monotonic()
    while True:
        before = status
        status = Status(*scheduler.status(number, submission.name, submission.folder))
        if not output.show():
            signals.append(signal.SIGPIPE)
        if status.phase == job_status.ENDED:
            if stuck:
                raise BadInputError(f"Job {number} can never start ({stuck}), and was cancelled.")
            return status
        if status.phase != job_status.UNKNOWN:
            answered = time.monotonic()
        if set(signals) == {signal.SIGHUP} or time.monotonic() - answered > _SILENT_SECONDS:
            raise FxstackError(f"Job {number} goes on unwatched. {status.detail}".strip())
        if status != before and status.phase in (job_status.QUEUED, job_status.RUNNING) and not cancelled:
            logs.say(f"Job {number} is {status.phase}" + (f" ({status.detail})" if status.detail else ""))
        stuck = stuck or (status.detail if status.phase == job_status.STUCK else "")
        if (signals or stuck) and not cancelled:
            cancelled, began = True, time.monotonic()
            failed, said = attempt([scheduler.CANCEL, number], 120)
            if failed and status.phase == job_status.UNKNOWN:
                raise FxstackError(f"Job {number} could not be cancelled: {tail(said, 3)}")
        # The output is read often; the scheduler is asked less and less.
        ask_at = time.monotonic() + min(0.5 + (time.monotonic() - began) / 20, 30)
        while time.monotonic() < ask_at and (cancelled or not signals):
            time.sleep(0.2)
            output.show()


def _exit_status(folder: Path, output: _Output, patient: bool) -> int | None:
    cached = patient and batch.file_system(folder) in NETWORK_FILE_SYSTEMS
    deadline = time.monotonic() + (_ATTRIBUTE_CACHE_SECONDS if cached else 0)
    while True:
        text = (folder / "status").read_text().strip() if "status" in os.listdir(folder) else ""
        output.show()
        if text.isdecimal() or time.monotonic() >= deadline:
            return int(text) if text.isdecimal() else None
        time.sleep(1)


class _Output:
    """Copies what the job adds to its two files to ours."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._offsets, self._wanted = folder, {"stdout": 0, "stderr": 0}, True

    def show(self) -> bool:
        """Returns whether anyone still reads it."""
        present = os.listdir(self._folder)  # listing makes NFS look again
        for descriptor, name in enumerate(self._offsets, 1):
            if name in present:
                with (self._folder / name).open("rb") as file:
                    file.seek(self._offsets[name])
                    for data in iter(lambda: file.read(1 << 20), b""):
                        self._offsets[name] += len(data)
                        try:
                            logs.write(descriptor, data)
                        except OSError as error:
                            self._wanted = self._wanted and not isinstance(error, BrokenPipeError)
        return self._wanted
