"""Calling a function as a Slurm or PJM job, from a login node that shares the prefix with compute nodes."""

from __future__ import annotations

import os
import time
from typing import Any, Callable

from fxstack._core import remote
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, fingerprint
from fxstack._core.mounts import NETWORK_FILE_SYSTEMS
from fxstack._deploy import scheduler
from fxstack._deploy.records import Scheduler
from fxstack._node.build import cpython, horovod, kernel_build, object_cache
from fxstack._node.facts import node_facts
from fxstack._node.release import acceptance, install, jobs, kernels
from fxstack._node.spack import spack_build
from fxstack._node.system import packages
from fxstack._scheduler import batch, batch_job, job_status

Function = Callable[..., Any]
# The functions that need a compute node, and their jobs' names. All others are plain file work.
JOB_TITLES: dict[Function, str] = {
    node_facts.facts_and_packages: "probe",
    packages.missing: "packages",
    cpython.compile_archive: "python",
    horovod.compile_wheel: "horovod",
    kernel_build.compile_library: "kernels",
    kernels.doctor: "doctor",
    spack_build.concretize: "spack",
    spack_build.build: "spack",
    spack_build.push: "spack",
    spack_build.release: "spack",
    install.release: "install",
    jobs.sample: "sample",
    jobs.verify: "sample",
    acceptance.measure: "accept",
}
# In a job, these take the place of functions that could not go on after a time limit.
_RESUMABLE: dict[Function, Function] = {horovod.compile_wheel: object_cache.compile_wheel}
# These arguments differ between runs that want the same work, or are secret.
_VOLATILE = ("jobs", "run", "proxy")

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
    """A job ended without an answer, so what it worked on has neither passed nor failed."""


def _without_volatile_arguments(value: object) -> object:
    if isinstance(value, dict):
        return {
            name: _without_volatile_arguments(item) for name, item in value.items() if name not in _VOLATILE
        }
    return value


class Executor(remote.Remote):
    def __init__(
        self, shell: remote.Shell, prefix: str, arch: str, settings: Scheduler, say: Callable[[str], None]
    ) -> None:
        """`arch` is the compute nodes', and empty until their facts are known."""
        super().__init__(shell, prefix, arch)
        self.settings, self.say, self.playbook = settings, say, os.getppid()
        self._login = remote.Remote(shell, prefix, arch)

    def send(self, function: Function, arguments: Json) -> Any:
        if "key" in arguments:
            self._await_build(str(arguments["key"]))
        if function not in JOB_TITLES:
            return self._login.send(function, arguments)
        seen: set[str] = set()
        idle = 0
        for count in range(self.settings["max_jobs"]):
            job, ending = self._run(function, arguments, first=not count)
            if ending.get("collected"):
                self.say(f"{job} was collected by another run")
                continue
            # A job that is being killed may still report that its child died: the scheduler knows better.
            if ending["reply"] and ("result" in ending["reply"] or not ending["cause"]):
                return remote.result_of(ending["reply"])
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
            f"The {JOB_TITLES[function]} step is unfinished after {self.settings['max_jobs']} jobs. "
            f"{_AGAIN} Or raise fxstack_scheduler_time_limit or fxstack_scheduler_max_jobs."
        )

    def _await_build(self, key: str) -> None:
        """A killed run's job may be at any stage of this build, and holds its locks. Let it end first."""
        found = self._login.call(batch.adopt, key=key, job=scheduler.job_for(self.settings, "", {}, True))
        job, ending = self._follow(found)
        if ending.get("cause") in _CAUSES:
            raise JobError(self._explain(job, ending))

    def _run(self, function: Function, arguments: Json, first: bool) -> tuple[str, Json]:
        title, actual = JOB_TITLES[function], _RESUMABLE.get(function, function)
        call = {"module": actual.__module__, "name": actual.__name__, "arguments": arguments}
        submitted = self._login.call(
            batch.submit,
            executor=self.settings["executor"],
            keys=[fingerprint([self.arch, _without_volatile_arguments(call)]), arguments.get("key", "")],
            title=title,
            job=scheduler.job_for(self.settings, title, arguments, first),
            command=remote.COMMAND,
            request=self.request(batch_job.run, call, actual.__module__),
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
        self._login.call(batch.finish, folder=submitted["folder"], cancel=unexplained)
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
            found: Json = self._login.call(batch.poll, folder=submitted["folder"], offset=offset)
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
