"""Running a step as a Slurm or PJM job, from a login node that shares the prefix with the compute nodes."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Callable

from fxstack import _remote
from fxstack._checks.model import NETWORK_FILE_SYSTEMS
from fxstack._deploy import scheduler
from fxstack._errors import FxstackError
from fxstack._files import Json, fingerprint
from fxstack._node import job_status

# The steps that need a compute node, and what users see them called. All others are plain file work.
_ON_TARGET = {
    "batch_job.survey": "probe",
    "probe.facts": "probe",
    "packages.*": "packages",
    "cpython.compile_archive": "python",
    "horovod.compile_wheel": "horovod",
    "kernel_build.compile_library": "kernels",
    "kernels.doctor": "doctor",
    "spack_build.*": "spack",
    "install.release": "install",
    "jobs.sample": "sample",
    "jobs.verify": "sample",
    "acceptance.measure": "accept",
}
_RESUMING = {"horovod.compile_wheel": "object_cache.compile_wheel"}
# These arguments differ between runs that want the same work, or are secret.
_INCIDENTAL = ("jobs", "run", "proxy")

_POLL_SECONDS = (1.0, 30.0)  # at first, and at most
_SETTLE_SECONDS = (3.0, 70.0)  # on a local disk, and where NFS may hide another node's writing for a minute
_SILENCE_SECONDS = 900.0
_IDLE_JOBS = 2

_AGAIN = "Run the playbook again; builds go on where they stopped."
_CAUSES = {
    job_status.CANCELLED: f"was cancelled. {_AGAIN}",
    job_status.NODE: f"lost its node. {_AGAIN}",
    job_status.MEMORY: "ran out of memory. Lower fxstack_build_jobs or fxstack_train_ranks_per_node, "
    "or ask for more in fxstack_scheduler_options.",
    job_status.REJECTED: "was rejected. Check fxstack_scheduler_queue, _account, _time_limit and _options.",
    job_status.DISK: "went over its disk limit. Free space, or change fxstack_build_dir.",
}


class JobError(FxstackError):
    """A job ended without its step's answer, so nothing is known against what the step worked on."""


def title(step: str) -> str | None:
    """None for a step that the login node runs itself."""
    return next((name for pattern, name in _ON_TARGET.items() if fnmatchcase(step, pattern)), None)


def _essence(value: object) -> object:
    if isinstance(value, dict):
        return {name: _essence(item) for name, item in value.items() if name not in _INCIDENTAL}
    return value


@dataclass(frozen=True)
class Executor:
    connection: _remote.Connection
    settings: Json
    say: Callable[[str], None]
    prefix: str
    arch: str  # the compute nodes'; "" until they are probed
    playbook: int = field(default_factory=os.getppid)

    def call(self, step: str, /, **arguments: object) -> Any:
        if "key" in arguments:
            self._await_build(str(arguments["key"]))
        if not title(step):
            return self._on_login(step, **arguments)
        seen: set[str] = set()
        idle = 0
        for count in range(self.settings["scheduler_max_jobs"]):
            job, ending = self._run(step, arguments, first=not count)
            if ending.get("collected"):
                self.say(f"{job} was collected by another run")
                continue
            # A step that is being killed may still report that its child died: the scheduler knows better.
            if ending["reply"] and ("result" in ending["reply"] or not ending["cause"]):
                return _remote.result_of(ending["reply"])
            if ending["cause"] not in (job_status.TIME, job_status.PREEMPTED):
                raise JobError(self._explain(job, ending))
            if ending["cause"] == job_status.PREEMPTED:
                self.say(f"{job} was preempted")
                continue
            self.say(f"{job} reached its time limit")
            idle = 0 if set(ending["progress"]) - seen else idle + 1
            seen.update(ending["progress"])
            if idle == _IDLE_JOBS:
                raise JobError(
                    f"{job} reached its time limit with no progress, as did the one before. Raise "
                    f"fxstack_scheduler_time_limit and run again.\n{ending['output']}"
                )
        raise JobError(
            f"The {title(step)} step is unfinished after {self.settings['scheduler_max_jobs']} jobs. "
            f"{_AGAIN} Or raise fxstack_scheduler_time_limit or fxstack_scheduler_max_jobs."
        )

    def _on_login(self, step: str, /, **arguments: object) -> Any:
        return _remote.call(self.connection, self.prefix, self.arch, step, **arguments)

    def _await_build(self, key: str) -> None:
        """A killed run's job may be at any step of this build, and holds its locks. Let it end first."""
        found = self._on_login("batch.adopt", key=key, job=scheduler.job_for(self.settings, "", {}, True))
        job, ending = self._follow(found)
        if ending.get("cause") in _CAUSES:
            raise JobError(self._explain(job, ending))

    def _run(self, step: str, arguments: Json, first: bool) -> tuple[str, Json]:
        inner = {"name": _RESUMING.get(step, step), "arguments": arguments}
        submitted = self._on_login(
            "batch.submit",
            executor=self.settings["executor"],
            keys=[fingerprint([self.arch, step, _essence(arguments)]), arguments.get("key", "")],
            title=title(step),
            job=scheduler.job_for(self.settings, step, arguments, first),
            command=_remote.COMMAND,
            request=_remote.request(self.prefix, self.arch, "batch_job.run", inner),
        )
        return self._follow(submitted)

    def _follow(self, submitted: Json) -> tuple[str, Json]:
        """What to call the job, and how it ended."""
        for note in submitted["notes"]:
            self.say(note)
        if "folder" not in submitted:
            return "", {}
        job = submitted["label"]
        self.say(
            job + (" of an earlier run is taken up again" if submitted.get("adopted") else " is submitted")
        )
        ending = self._watch(job, submitted)
        stuck = ending.get("phase") == job_status.STUCK
        # Also one that has merely dropped out of sight, so that none runs on unwatched.
        unexplained = not any(map(ending.get, ("reply", "cause", "collected")))
        self._on_login("batch.finish", folder=submitted["folder"], cancel=unexplained)
        if stuck:
            raise JobError(
                f"{job} can never start ({ending['detail']}), and is cancelled. Check "
                "fxstack_scheduler_time_limit, _queue, _account and _options, and fxstack_train_nodes."
            )
        return job, ending

    def _watch(self, job: str, submitted: Json) -> Json:
        settle = _SETTLE_SECONDS[submitted["fs"] in NETWORK_FILE_SYSTEMS]
        began = since = time.monotonic()
        offset, progress, last = 0, [], ("", "")
        while True:
            if os.getppid() != self.playbook:  # Ansible's worker outlives it, and would race the next run
                raise JobError(f"The playbook was killed. {job} is left for the next run.")
            found: Json = self._on_login("batch.poll", folder=submitted["folder"], offset=offset)
            if found.get("collected"):
                return found
            now, phase, detail = time.monotonic(), found["phase"], found["detail"]
            if phase != last[0]:
                since = now
            if (phase, detail) != last and phase in (job_status.QUEUED, job_status.RUNNING):
                self.say(f"{job} is {phase}" + (f" ({detail})" if detail else ""))
            for line in found["progress"]:
                self.say(line)
            offset, last = found["offset"], (phase, detail)
            progress += found["progress"]
            ended = phase == job_status.ENDED and (found["reply"] or found["cause"] or now - since >= settle)
            if ended or phase == job_status.STUCK:
                return {**found, "progress": progress}
            if phase == job_status.UNKNOWN and now - since >= _SILENCE_SECONDS:
                raise JobError(
                    f"The scheduler has not answered for {_SILENCE_SECONDS / 60:.0f} minutes: {detail}\n"
                    f"{job} is left as it is. Run the playbook again to take it up."
                )
            time.sleep(min(max((now - began) / 20, _POLL_SECONDS[0]), _POLL_SECONDS[1]))

    def _explain(self, job: str, ending: Json) -> str:
        job += f", {ending['detail']}," if ending["detail"] else ""
        if ending["cause"]:
            problem = _CAUSES[ending["cause"]]
        elif ending["started"]:
            problem = f"ended without a result. {_AGAIN}"
        else:
            problem = (
                f"ended without writing a byte, so compute nodes may not see {self.prefix or 'the home'}. "
                "Set fxstack_prefix to a folder that they can write under the same path as the login node."
            )
        last_words = (ending["reply"] or {}).get("error") or ending["output"]
        return f"{job} {problem}\n{last_words}".rstrip()
