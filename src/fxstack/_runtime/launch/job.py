"""A run on nodes that we have: its attempts, its time limit, and the report of a failure."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import os
import resource
import signal
import time
from pathlib import Path

from fxstack._core.errors import BadInputError
from fxstack._core.files import write_record
from fxstack._runtime.launch import allocation, diagnosis, logs, signals, topology
from fxstack._runtime.launch.attempt import Attempt, Run
from fxstack._runtime.launch.command import Launch
from fxstack._runtime.launch.console import Console
from fxstack._runtime.launch.deadline import Deadline
from fxstack._runtime.launch.diagnosis import Failure
from fxstack._runtime.launch.request import Request
from fxstack._scheduler import slurm

_FINAL = (diagnosis.TIME, diagnosis.INTERRUPTED, diagnosis.REFUSED, diagnosis.OUTPUT)


def working_folders() -> list[str]:
    """As the user's shell names it, and without links: another node may have either."""
    try:
        real, named = os.getcwd(), os.environ.get("PWD", "")
    except FileNotFoundError:
        raise BadInputError("The working folder was deleted. Change to another.") from None
    return [named, real] if os.path.isabs(named) and os.path.realpath(named) == real else [real]


def check_here(launch: Launch, request: Request) -> None:
    """Other nodes are checked when their wrappers call. This one need not start a thousand to be refused."""
    if launch.local and not launch.by_scheduler:
        topology.divide(os.uname().nodename, topology.read(os.sched_getaffinity(0)), launch.ranks, request)


def run(launch: Launch, request: Request, folder: Path | None) -> int:
    """Returns 0, or 1 if the job failed."""
    if request.tf_config is None:  # an Estimator obeys TF_CONFIG even under Horovod, and wants a chief in it
        request = dataclasses.replace(request, tf_config=not importlib.util.find_spec("tensorflow_estimator"))
    console, folders = Console(), working_folders()
    _allow_files(launch.ranks)
    deadline = Deadline(request, lambda: allocation.seconds_left(os.environ))
    if folder and os.isatty(2):
        console.say(f"Logs are in {folder}")
    with signals.noting_the_end() as ending, signals.noting(*signals.PASSED_ON, signal.SIGTSTP) as to_pass_on:

        def told_to_end() -> Failure | None:
            if signal.SIGXCPU in ending:  # PJM's warning
                return Failure(diagnosis.TIME, "The job reached its time limit.")
            if ending:
                return Failure(diagnosis.INTERRUPTED, f"The job was interrupted by {ending[0].name}.")
            return Failure(diagnosis.TIME, deadline.reached()) if deadline.reached() else None

        def reason_to_stop() -> Failure | None:
            return told_to_end() or _lost_output(console)

        settle = 1 if allocation.scheduler_of(os.environ) else 0
        common = Run(
            launch,
            request,
            console,
            folders,
            deadline.grace,
            settle,
            reason_to_stop,
            ending,
            to_pass_on,
            folder,
        )
        try:
            return _attempt_until_done(common, folder)
        finally:
            console.flush(told_to_end)


def _attempt_until_done(run: Run, folder: Path | None) -> int:
    console, retries = run.console, run.request.retries
    number = logs.attempts_in(folder)  # a job that was submitted again counts on
    while True:
        number += 1
        files = logs.Logs(folder / f"attempt-{number}" if folder else None, console.say)
        failure = _with_slurms_word(Attempt(run, number, files).run())
        if not failure:  # it has succeeded only once its output is out
            failure = _lost_output(console) if console.flush(run.reason_to_stop) else run.reason_to_stop()
        _record(folder, number, failure)
        if not failure:
            return 0
        if failure.cause == diagnosis.REFUSED:
            raise BadInputError(failure.text)
        log = f"rank-{failure.rank}.log" if failure.rank is not None else ""
        console.say(failure.text + (f"\nSee {files.folder / log}" if files.folder else ""))
        if failure.cause in _FINAL or number > retries:
            return 1
        console.say(f"Starting attempt {number + 1} of {retries + 1}.")
        resume = time.monotonic() + min(2 ** (number - 1), 60)  # a node may need time to come back
        while time.monotonic() < resume and not run.reason_to_stop():
            time.sleep(0.1)
        failure = run.reason_to_stop()
        if failure:
            _record(folder, number, failure)
            console.say(failure.text)
            return 1


def _lost_output(console: Console) -> Failure | None:
    if isinstance(console.error, BrokenPipeError):
        return Failure(diagnosis.INTERRUPTED, "The job's output was closed.")
    if console.error:
        return Failure(diagnosis.OUTPUT, f"The job's output cannot be written: {console.error.strerror}.")
    return None


def _with_slurms_word(failure: Failure | None) -> Failure | None:
    """At its time limit, Slurm sends the same SIGTERM as for any other end, and maybe to the ranks first."""
    job = os.environ.get("SLURM_JOB_ID")
    if failure and job and failure.cause != diagnosis.REFUSED and slurm.is_out_of_time(job):
        return Failure(diagnosis.TIME, f"Slurm job {job} reached its time limit.")
    return failure


def _record(folder: Path | None, attempts: int, failure: Failure | None) -> None:
    if folder:
        with contextlib.suppress(OSError):
            write_record(
                folder / logs.RESULT, {"attempts": attempts, "failure": failure and failure._asdict()}
            )


def _allow_files(ranks: int) -> None:
    """Each rank takes a socket here, and each node some in the launcher."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = ranks + min(ranks, logs.MOST_OPEN) + 50
    if needed > hard:
        raise BadInputError(
            f"{ranks} ranks need {needed} open files on {os.uname().nodename}, but `ulimit -Hn` is {hard}. "
            "Ask the admin to raise it."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(4 * needed, hard)), hard))
