"""`fxstack run --submit`: a job script that calls `fxstack run` on the job's nodes."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json, delete, read_record, write_atomically
from fxstack._core.own_release import Release
from fxstack._core.process import attempt, clean_environment, search_path, tail
from fxstack._runtime.launch import deadline, diagnosis, environment, job, logs, signals
from fxstack._runtime.launch.console import Console
from fxstack._runtime.launch.request import GRACE_SECONDS, STALL_SECONDS, Request
from fxstack._runtime.launch.watch import ENVIRONMENT, Watch
from fxstack._scheduler import batch, job_status

_SCRIPT = "job.sh"
# The scheduler signals the script, and sh takes a signal only while it waits for a job in the background.
_WAIT = """_fxstack_run=$!
for _fxstack_signal in INT TERM XCPU USR1 USR2; do
    trap "kill -s $_fxstack_signal $_fxstack_run; _fxstack_again=true" "$_fxstack_signal"
done
while _fxstack_again=; wait $_fxstack_run; _fxstack_status=$?; do
    [ "$_fxstack_again" ] && [ $_fxstack_status -gt 128 ] || end $_fxstack_status
done"""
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
        save = f"{shlex.quote(sys.executable)} -I -m {environment.__name__} >{ENVIRONMENT}"
        enter = f"mkdir -p -m 700 {folder} && cd {folder} && (umask 077 && {save})"
        return f"{enter} && {write}\n{shlex.join(self.command)}"


def plan(
    scheduler: str,
    resources: Json,
    request: Request,
    prefix: Path | None,
    release: Release | None,
    folder: Path,
) -> Submission:
    """The job takes `release`, which we run in, if it suits its nodes; else `prefix`'s active one."""
    if ":" in request.command:
        raise BadInputError(
            "mpirun and srun read a lone : as the start of another program. Write --option=:."
        )
    if prefix and not release and not any(prefix.glob("*/current/bin/fxstack")):
        raise BadInputError(f"No release is active in {prefix}. Give --prefix the value of fxstack_prefix.")
    if request.seconds:
        deadline.reserve(request.grace, request.seconds)  # not after hours in a queue
    quote = shlex.quote
    lines = [
        "#!/bin/sh",
        f"_fxstack_folder={quote(str(folder))}",  # no name that the user's environment might have
        'exec >>"$_fxstack_folder/stdout" 2>>"$_fxstack_folder/stderr" </dev/null',
        'end() { echo "$1" >"$_fxstack_folder/status"; exit "$1"; }',
        f'_fxstack_release={quote(str(prefix))}/"$(uname -m)"/current' if prefix else "_fxstack_release=",
    ]
    if release:
        same = f'[ "$(uname -m)" = {quote(release.manifest["arch"])} ]'
        lines.append(f"{same} && _fxstack_release={quote(str(release.path))}")
    words = shlex.join([f"--nodes={resources['nodes']}", *_options(request), "--", *request.command])
    enter = " || ".join(f"cd {quote(name)}" for name in job.working_folders())
    lines += [
        f'_fxstack_saved=$(cat "$_fxstack_folder/{ENVIRONMENT}") || end 1',
        f'rm "$_fxstack_folder/{ENVIRONMENT}"',
        '[ -x "$_fxstack_release/bin/fxstack" ] ||',
        '    { echo "fxstack: $(uname -n) sees no release for $(uname -m)." >&2; end 1; }',
        f"{enter} ||",
        '    { echo "fxstack: The working folder cannot be entered on $(uname -n)." >&2; end 2; }',
        'eval "$_fxstack_saved"',
        f'"$_fxstack_release/bin/fxstack" run --job-folder="$_fxstack_folder" {words} &',
        _WAIT,
    ]
    name = f"fxstack-run-{folder.name[-6:]}"
    shape = {**resources, "ranks_per_node": request.ranks_per_node, "seconds": request.seconds}
    words_of_submission = batch.scheduler_named(scheduler).submission(name, folder, shape)
    return Submission(scheduler, folder, name, [*words_of_submission, _SCRIPT], "\n".join(lines) + "\n")


def _options(request: Request) -> list[str]:
    chosen = {
        f"--ranks-per-node={request.ranks_per_node}": True,
        f"--cores-per-rank={request.cores_per_rank}": request.cores_per_rank,
        f"--bind={request.bind}": True,  # the job's release may have another default
        "--oversubscribe": request.oversubscribe,
        "--srun": request.srun,
        "--tf-config" if request.tf_config else "--no-tf-config": request.tf_config is not None,
        "--label": request.label,
        f"--grace={request.grace}s": request.grace is not None,
        f"--retries={request.retries}": request.retries,
        "--stage": request.stage,
        f"--stage-dir={request.stage_dir}": request.stage_dir,
        **{f"--stage-data={folder}": True for folder in request.stage_data},
        f"--stall-timeout={request.stall_timeout}s": request.stall_timeout != STALL_SECONDS,
    }
    return [option for option, wanted in chosen.items() if wanted]


def run(submission: Submission, request: Request, detach: bool) -> int:
    saved = environment.as_script(os.environ)
    scheduler, folder = batch.scheduler_named(submission.scheduler), submission.folder
    for program in scheduler.PROGRAMS:
        if not shutil.which(program, path=search_path()):
            raise BadInputError(f"{os.uname().nodename} has no {program}. Submit from a login node.")
    console = Console()
    logs.create(folder)
    write_atomically(folder / _SCRIPT, os.fsencode(submission.script), 0o700)
    os.chdir(folder)  # PJM writes its files where pjsub runs
    with signals.noting_the_end() as ending, signals.noting(*signals.PASSED_ON) as to_pass_on:
        grace = GRACE_SECONDS if request.grace is None else request.grace
        watch = Watch(scheduler, submission.name, folder, console, grace, ending, to_pass_on)
        try:
            code = _submit_until_done(watch, submission, saved, request.retries, detach)
        finally:
            whole = console.flush(lambda: ending) and not console.error and (detach or watch.show_the_rest())
        if not whole:
            why = console.error.strerror if console.error else "It was not read"
            console.say(f"The job's output could not be shown: {why}. It is in {folder}")
            console.flush(lambda: True)
    return code or int(not whole)


def _submit_until_done(watch: Watch, submission: Submission, saved: bytes, retries: int, detach: bool) -> int:
    folder, console = submission.folder, watch.console
    for count in range(1, retries + 2):
        write_atomically(folder / ENVIRONMENT, saved, 0o600)
        number = _hand_in(watch.scheduler, submission)
        console.say(f"Job {number} is submitted. Its output and logs are in {folder}")
        if detach:
            console.write(1, f"{number}\n".encode())
            return 0
        status = watch.follow(number)
        code = watch.exit_status(patient=not status.cause and not watch.ending)
        if code == 0:
            return 0
        failure = read_record(folder / logs.RESULT).get("failure") or {}
        # It stops itself ahead of the scheduler, which then sees only that it failed.
        cause = status.cause or (job_status.TIME if failure.get("cause") == diagnosis.TIME else "")
        if cause:
            console.say(f"Job {number} ({status.detail}) {_ENDINGS[cause]}.")
        elif watch.ending:
            console.say(f"Job {number} was cancelled.")
        elif code is None:
            said = "".join(file.read_text(errors="replace") for file in sorted(folder.glob("*.err")))
            console.say(f"Job {number} left no status. Do its nodes see {folder}?\n{tail(said)}".strip())
        if watch.ending or cause not in _WORTH_ANOTHER or max(count, logs.attempts_in(folder)) > retries:
            break
        for stale in [folder / "status", folder / logs.RESULT, *folder.glob("*.stats")]:
            with contextlib.suppress(FileNotFoundError):  # they would speak for the next job
                stale.rename(folder / f"{stale.name}.{number}")
    return 2 if code == 2 else 1


def _hand_in(scheduler: Any, submission: Submission) -> str:
    said = attempt(submission.command, 300, clean_environment(PWD=str(submission.folder)))[1]
    number = scheduler.submitted(said)
    if not number:
        delete(submission.folder / ENVIRONMENT)
        if os.listdir(submission.folder) == [_SCRIPT]:
            shutil.rmtree(submission.folder)
        raise BadInputError(
            f"{submission.command[0]} refused the job:\n{tail(said, 10)}\nCheck --queue, --account, --nodes, "
            f"--time and --memory. The command was: {shlex.join(submission.command)}"
        )
    return str(number)
