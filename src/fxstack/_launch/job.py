"""A run on nodes that we have: its attempts, its time limit, and the report of a failure."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import math
import os
import resource
import signal
import time
from pathlib import Path
from typing import Iterator

from fxstack._errors import BadInputError
from fxstack._files import write_record
from fxstack._launch import diagnosis, logs, topology
from fxstack._launch.attempt import Attempt
from fxstack._launch.command import Launch
from fxstack._launch.diagnosis import Failure
from fxstack._launch.request import Request
from fxstack._node import slurm

RESULT = "result.json"
_FINAL = (diagnosis.TIME, diagnosis.INTERRUPTED, diagnosis.REFUSED)


@contextlib.contextmanager
def noting_signals() -> Iterator[list[signal.Signals]]:
    """Those that ask us to end go into the list, so that a second cannot cut the clearing up short."""
    noted: list[signal.Signals] = []
    ending = [signal.SIGINT, signal.SIGTERM, signal.SIGXCPU]
    ending += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)  # nohup
    before = {each: signal.signal(each, lambda got, _: noted.append(signal.Signals(got))) for each in ending}
    try:
        yield noted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def attempts_in(folder: Path | None) -> int:
    return len(list(folder.glob("attempt-*"))) if folder else 0


def check_here(launch: Launch, request: Request) -> None:
    """Other nodes are checked when their wrappers call. This one need not start a thousand to be refused."""
    if launch.local:
        topology.divide(os.uname().nodename, topology.read(os.sched_getaffinity(0)), launch.ranks, request)


def run(launch: Launch, request: Request, folder: Path | None) -> int:
    """Returns 0, or 1 if the job failed."""
    if request.tf_config is None:  # an Estimator obeys TF_CONFIG even under Horovod, and wants a chief in it
        request = dataclasses.replace(request, tf_config=not importlib.util.find_spec("tensorflow_estimator"))
    _allow_files(2 * launch.ranks + 100)
    if folder and os.isatty(2):
        logs.say(f"Logs are in {folder}")
    deadline = time.monotonic() + (request.seconds or math.inf)
    with noting_signals() as signals:

        def reason_to_stop() -> Failure | None:
            if signal.SIGXCPU in signals:  # PJM's warning
                return Failure(diagnosis.TIME, "The job reached its time limit.")
            if signals:
                return Failure(diagnosis.INTERRUPTED, f"The job was interrupted by {signals[0].name}.")
            if time.monotonic() > deadline:
                return Failure(
                    diagnosis.TIME, f"The job reached its time limit of {request.seconds} seconds."
                )
            return None

        number = attempts_in(folder)  # a job that was submitted again counts on
        while True:
            number += 1
            files = logs.Logs(folder / f"attempt-{number}" if folder else None)
            failure = _with_slurms_word(Attempt(launch, request, number, files).run(reason_to_stop))
            _record(folder, number, failure)
            if not failure:
                return 0
            if failure.cause == diagnosis.REFUSED:
                raise BadInputError(failure.text)
            log = f"rank-{failure.rank}.log" if failure.rank is not None else ""
            logs.say(failure.text + (f"\nSee {files.folder / log}" if files.folder else ""))
            if failure.cause in _FINAL or number > request.retries:
                return 1
            logs.say(f"Starting attempt {number + 1} of {request.retries + 1}.")
            resume = time.monotonic() + min(2 ** (number - 1), 60)  # a node may need time to come back
            while time.monotonic() < resume and not reason_to_stop():
                time.sleep(0.1)
            failure = reason_to_stop()
            if failure:
                logs.say(failure.text)
                return 1


def _with_slurms_word(failure: Failure | None) -> Failure | None:
    """At its time limit, Slurm sends the same SIGTERM as for any other end, and maybe to the ranks first."""
    job = os.environ.get("SLURM_JOB_ID")
    if failure and job and failure.cause != diagnosis.REFUSED and slurm.is_out_of_time(job):
        return Failure(diagnosis.TIME, f"Slurm job {job} reached its time limit.")
    return failure


def _record(folder: Path | None, attempts: int, failure: Failure | None) -> None:
    if folder:
        with contextlib.suppress(OSError):
            write_record(folder / RESULT, {"attempts": attempts, "failure": failure and failure._asdict()})


def _allow_files(count: int) -> None:
    """Each rank takes a socket and a log."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard), hard))
