"""Calls as jobs, against the double of PJM. The molecule scenario `slurm` does the like with real Slurm."""

from __future__ import annotations

import json
import os
import pwd
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest

from fxstack._core import code, remote
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, write_record
from fxstack._core.prefix import Prefix
from fxstack._deploy import executor
from fxstack._deploy.actions import packages, release, removal, status, training
from fxstack._deploy.context import Context, Task
from fxstack._deploy.executor import Executor, JobError
from fxstack._node.release import history, modulefile, releases, shipping
from fxstack._scheduler import batch
from tests.support import (
    ARCH,
    LocalConnection,
    edit,
    event,
    fake_release,
    job_work,
    mode,
    pjm_double,
    script,
    tool,
    tree,
    wait_for,
    write,
)
from tests.support.nodes import FUJITSU_MPI, OPEN_MPI, facts
from tests.support.plays import Play, gather, planned, resolved, scheduler_of


class KilledError(Exception):
    pass


class Site:
    """A login node and its PJM, as an ordinary user."""

    def __init__(self, folder: Path) -> None:
        self.pjm, self.shared = folder / "pjm", folder / "shared 100%'s"
        self.prefix = Prefix(self.shared / "apps/fxstack", ARCH)
        self.shared.mkdir(parents=True)
        self.prefix.root.parent.mkdir()
        python = shutil.which("python3", path="/usr/bin") or pytest.skip("needs /usr/bin/python3")
        pjm_double.install(self.pjm, ["cn1", "cn2"], python)
        self.user = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        self.become = []
        if not os.geteuid():
            ids = [f"--reuid={self.user.pw_uid}", f"--regid={self.user.pw_gid}", "--clear-groups"]
            self.become = [tool("setpriv"), *ids]
        self.said: list[str] = []
        self.reactions: dict[str, Callable[[], object]] = {}
        self.path = f"{self.pjm}/bin:/usr/bin:/bin"
        self.own()

    def own(self) -> None:
        for path in (self.pjm.parent, *self.pjm.parent.rglob("*")):
            os.lchown(path, self.user.pw_uid, self.user.pw_gid)

    def run(self, command: str, stdin: bytes | None, become: bool = True) -> tuple[int, str, str]:
        words = [*self.become, "env", f"PATH={self.path}", "SECRET=hunter2", "sh", "-c", command]
        return LocalConnection().run(shlex.join(words), stdin, become)

    def say(self, line: str) -> None:
        self.said.append(line)
        for words, react in self.reactions.items():
            if words in line:
                react()

    def variables(self, **changes: object) -> Json:
        return {
            "executor": "pjm",
            "scheduler_account": "hp000000",
            "prefix": str(self.prefix.root),
            **changes,
        }

    def call(self, function: Callable[..., Any], variables: Json | None = None, **arguments: object) -> Any:
        settings = resolved(**self.variables(**variables or {}))
        return Executor(self.run, str(self.prefix.root), ARCH, scheduler_of(settings), self.say).call(
            function, **arguments
        )

    def abandon(self, when: str, function: Callable[..., Any], **arguments: Any) -> None:
        def kill() -> None:
            raise KilledError

        self.reactions = {when: kill}
        with pytest.raises(KilledError):
            self.call(function, **arguments)
        self.reactions = {}

    def context(self, **changes: object) -> Context:
        node = facts(arch=ARCH, root=False, paths__prefix__path=str(self.prefix.root))
        node["job_user"]["name"] = self.user.pw_name
        play = Play({"login": node}, **self.variables(**changes))
        return replace(play.on("login"), connection=self, say=self.say)

    def change(self, **changes: object) -> None:
        file = self.pjm / "site.json"
        pjm_double.publish(file, json.dumps({**json.loads(file.read_text()), **changes}))

    def end(self, code: int) -> None:
        pjm_double.publish(self.pjm / f"spool/{self.jobs[-1]['id']}.end", str(code))

    @property
    def jobs(self) -> list[Json]:
        return [json.loads(file.read_text()) for file in sorted(self.pjm.glob("spool/*.json"))]

    @property
    def left(self) -> list[str]:
        return [name for name in tree(self.prefix.root.parent) if name != "done"]


@pytest.fixture
def site(monkeypatch: pytest.MonkeyPatch) -> Iterator[Site]:
    plain = code.with_imports

    def with_work(modules: list[str], **options: Any) -> dict[str, str]:
        if job_work.__name__ not in modules:
            return plain(modules, **options)
        work = {
            "tests/__init__.py": "",
            "tests/support/__init__.py": "",
            "tests/support/job_work.py": Path(job_work.__file__).read_text(),
        }
        return {**plain([name for name in modules if name != job_work.__name__]), **work}

    monkeypatch.setattr(code, "with_imports", with_work)
    for function in (job_work.where, job_work.advance, job_work.fail, job_work.die):
        monkeypatch.setitem(executor.JOB_TITLES, function, "spack")
    monkeypatch.setattr(executor, "_POLL_SECONDS", (0.2, 0.2))
    monkeypatch.setattr(executor, "_SETTLE_SECONDS", (0, 120))
    with tempfile.TemporaryDirectory() as folder:  # outside pytest's private one
        made = Site(Path(folder))
        with subprocess.Popen([*made.become, made.pjm / "bin/pjmd", "cn1"], cwd="/") as daemon:
            try:
                yield made
                for job in made.jobs:
                    pjm_double.publish(made.pjm / f"spool/{job['id']}.end", "1")
                wait_for(lambda: all(job["state"] not in pjm_double.LIVE for job in made.jobs))
            finally:
                daemon.kill()


def test_a_target_call_is_a_job_that_gets_no_secret_and_leaves_nothing(site: Site) -> None:
    assert site.call(job_work.where) == ["9714", None, False]
    assert site.left == []


def test_file_work_stays_on_the_login_node(site: Site) -> None:
    assert site.call(modulefile.write, modulefile="text", modulerc="text", check=False)
    assert site.jobs == []


def test_settings_reach_pjsub_as_they_were_written(site: Site) -> None:
    odd = "it's $(id) `id`\n#PJM -L node=9"
    variables = {"scheduler_queue": "int", "scheduler_time_limit": 3599}
    site.call(job_work.where, {**variables, "scheduler_options": ["--comment", odd]})
    (job,) = site.jobs
    assert (job["nodes"], job["seconds"]) == (1, 3599)
    assert {odd, "rscgrp=int"} <= set(job["words"])


def test_a_calls_own_error_is_passed_on(site: Site) -> None:
    with pytest.raises(FxstackError, match=r"^the compiler said no$"):
        site.call(job_work.fail)


def test_a_call_resumes_after_each_time_limit_and_shows_its_progress_while_it_runs(site: Site) -> None:
    site.reactions["unit"] = lambda: site.end(11)
    assert site.call(job_work.advance, total=3) == 3
    assert [line for line in site.said if "Job" not in line] == ["unit 1", "unit 2", "unit 3"]
    assert [job["code"] for job in site.jobs] == [11, 11, 11, 0]
    assert site.left == []  # nor the scratch folder of a job that was ended


@pytest.mark.parametrize(
    ("says", "variables", "jobs", "words"),
    [
        ("unit again", {}, 3, "no progress.*Raise fxstack_scheduler_time_limit"),
        ("unit {}", {"scheduler_max_jobs": 2}, 2, "unfinished after 2 jobs"),
    ],
)
def test_resubmission_is_bounded(site: Site, says: str, variables: Json, jobs: int, words: str) -> None:
    site.reactions["unit"] = lambda: site.end(11)
    with pytest.raises(JobError, match=words):
        site.call(job_work.advance, variables, total=99, says=says)
    assert len(site.jobs) == jobs


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (1, "was cancelled"),
        (12, "out of memory.*fxstack_build_jobs"),
        (23, "out of memory"),
        (20, "its node"),
    ],
)
def test_other_endings_are_named_and_not_repeated(site: Site, code: int, words: str) -> None:
    site.reactions["unit"] = lambda: site.end(code)
    with pytest.raises(JobError, match=rf"Job 9714 \(spack\), PJM CODE {code}, .*{words}"):
        site.call(job_work.advance, total=1)
    assert len(site.jobs) == 1


def test_a_job_cancelled_in_the_queue_has_no_stats_file_and_takes_its_request_along(site: Site) -> None:
    write(site.pjm / "spool/closed")
    site.reactions["is queued"] = lambda: site.end(1)
    with pytest.raises(JobError, match="CCL, was cancelled"):
        site.call(job_work.where)
    assert site.left == []


def test_a_job_that_dies_shows_its_last_words(site: Site) -> None:
    with pytest.raises(JobError, match=r"(?s)without a result.*last words"):
        site.call(job_work.die)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"scheduler_account": ""}, "PJM 0071"),
        ({"scheduler_queue": "smal"}, "rscgrp=smal does not exist"),
        ({"scheduler_queue": "int"}, "elapse=14400 is greater"),
    ],
)
def test_a_refused_submission_gives_pjms_reason(site: Site, variables: Json, words: str) -> None:
    with pytest.raises(FxstackError, match=rf"(?s)pjsub refused.*{words}.*fxstack_scheduler_queue"):
        site.call(job_work.where, variables)
    assert site.left == []


def test_a_prefix_that_compute_nodes_lack_is_named_and_the_job_is_deleted(site: Site) -> None:
    site.change(not_on_nodes=str(site.shared))
    with pytest.raises(JobError, match="compute nodes do not see the prefix"):
        site.call(job_work.where)
    wait_for(lambda: site.jobs[0]["state"] == "CCL")
    assert site.left == []


@pytest.mark.parametrize(("name", "program"), [("pjm", "pjsub"), ("slurm", "sbatch")])
def test_a_host_without_the_scheduler_is_named(site: Site, name: str, program: str) -> None:
    if shutil.which(program, path="/usr/bin:/usr/sbin"):
        pytest.skip(f"needs a host without {program}")
    site.path = "/usr/bin:/bin"
    with pytest.raises(FxstackError, match=f"has no {program} on its PATH"):
        site.call(job_work.where, {"executor": name})


def test_root_is_refused_before_anything_is_written(site: Site) -> None:
    if os.geteuid():
        pytest.skip("needs root")
    site.become = []
    with pytest.raises(FxstackError, match="never run as root"):
        site.call(job_work.where)
    assert (site.jobs, site.left) == ([], [])


def test_a_rerun_takes_up_the_queued_job_whose_request_is_private(site: Site) -> None:
    closed = write(site.pjm / "spool/closed")
    site.abandon("is queued", job_work.where, jobs=8, proxy="hunter2")
    (request,) = site.shared.glob("apps/.fxstack-job-*/request")
    assert (mode(request), mode(request.parent)) == (0o600, 0o700)
    holders = [name for name, content in tree(site.pjm.parent).items() if b"hunter2" in (content or b"")]
    assert holders == [str(request.relative_to(site.pjm.parent))]
    site.reactions["taken up again"] = closed.unlink
    assert site.call(job_work.where, jobs=7, proxy="hunter2")[0] == "9714"
    assert (len(site.jobs), site.left) == (1, [])


def test_a_rerun_takes_up_the_running_job_and_goes_on_after_it(site: Site) -> None:
    site.abandon("unit 1", job_work.advance, total=1)
    site.reactions["unit 1"] = lambda: site.end(11)
    assert site.call(job_work.advance, {"scheduler_time_limit": "9:00:00"}, total=1) == 1
    assert [job["seconds"] for job in site.jobs] == [4 * 3600, 9 * 3600]


def test_any_call_of_a_build_first_follows_the_job_that_a_killed_run_left_for_it(site: Site) -> None:
    site.abandon("unit 1", job_work.advance, key="mine", total=1)
    site.said.clear()
    assert (site.call(shipping.built, key="another"), site.said) == (None, [])
    site.reactions["unit 1"] = lambda: site.end(11)
    site.call(shipping.built, key="mine")
    assert ([job["state"] for job in site.jobs], site.left) == (["EXT"], [])


def test_a_worker_whose_playbook_is_dead_leaves_the_job_alone(
    site: Site, monkeypatch: pytest.MonkeyPatch
) -> None:
    site.reactions["is submitted"] = lambda: monkeypatch.setattr(os, "getppid", lambda: -1)
    with pytest.raises(JobError, match="left for the next run"):
        site.call(job_work.where)
    assert len(list(site.shared.glob("apps/.fxstack-job-*/job.json"))) == 1


def test_corrected_settings_replace_a_job_that_still_waits(site: Site) -> None:
    closed = write(site.pjm / "spool/closed")
    site.abandon("is queued", job_work.where)
    site.reactions["is submitted"] = closed.unlink
    assert site.call(job_work.where, {"scheduler_time_limit": 600})[0] == "9715"
    assert [job["state"] for job in site.jobs] == ["CCL", "EXT"]


def test_the_answer_of_a_job_that_ended_unwatched_is_not_trusted(site: Site) -> None:
    site.abandon("is submitted", job_work.where)
    wait_for(lambda: site.jobs[0]["state"] == "EXT")
    assert site.call(job_work.where)[0] == "9715"
    assert site.left == []


def test_remove_ends_the_job_of_a_killed_run(site: Site) -> None:
    site.abandon("unit 1", job_work.advance, total=1)
    context = site.context()
    removal.remove(
        context, elected=False, held={ARCH: {}}, ignore_holds=[], lost_hosts=[], modulefile_link_dir=""
    )
    assert site.jobs[0]["code"] == 1
    assert [name for name in site.left if "fxstack-job" in name] == []


def test_a_reply_that_nfs_shows_late_is_waited_for(site: Site, monkeypatch: pytest.MonkeyPatch) -> None:
    plain, hidden = remote.Remote.send, []

    def on_nfs(*arguments: Any, **options: Any) -> Any:
        answer = plain(*arguments, **options)
        if arguments[1] is batch.submit:
            return {**answer, "fs": "nfs4"}
        if arguments[1] is batch.poll and answer["phase"] == "ended" and len(hidden) < 3:
            hidden.append(answer)
            return {**answer, "reply": None, "started": False}
        return answer

    monkeypatch.setattr(remote.Remote, "send", on_nfs)
    assert site.call(job_work.where)[0] == "9714"
    assert len(hidden) == 3


def test_a_silent_scheduler_is_waited_for_and_then_left_its_job(
    site: Site, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(executor, "_SILENCE_SECONDS", 1)
    pjstat = site.pjm / "bin/pjstat"
    site.reactions["unit"] = lambda: edit(pjstat, "\nimport argparse", "\nraise SystemExit('PJM is down')")
    began = time.monotonic()
    with pytest.raises(JobError, match=r"(?s)has not answered.*PJM is down.*left as it is"):
        site.call(job_work.advance, total=1)
    assert time.monotonic() - began > 1
    assert site.jobs[0]["state"] == "RUN"


def test_one_job_for_the_facts_serves_a_run_and_tells_of_the_compute_node(site: Site) -> None:
    site.change(wrapper=[tool("linux32")])  # uname gives another machine there
    task, values = Task("login", site, say=site.say), resolved(**site.variables())
    first = gather(task, values)
    node = first["facts"]
    assert node["arch"] != ARCH
    assert site.left == []

    theirs = Prefix(site.prefix.root, node["arch"])
    fake_release(theirs, "a")
    site.own()
    again = gather(task, values, previous=first)
    context = Context(**vars(task), node=again, plan=planned([again]))
    assert context.facts["install"]["releases"] == ["a"]
    assert "missing" in packages.find_missing(context, "release", True, [], [])
    assert context.remote.call(releases.activate, name="a", expected=None, event=event())
    assert history.current(theirs) == "a"
    assert [job["seconds"] for job in site.jobs] == [600]

    site.change(wrapper=[])
    with pytest.raises(FxstackError, match=f"which is {ARCH}, but an earlier one ran on {node['arch']}"):
        context.remote.call(job_work.where)


def test_other_hosts_beside_the_login_node_are_refused() -> None:
    with pytest.raises(BadInputError, match="holds one login node, but this has login, cn1"):
        gather(Task("login", None), resolved(executor="slurm"), play_hosts=["login", "cn1"])


def release_that(site: Site, body: str, mpi: Json | None) -> None:
    """Its `fxstack run` loses the ranks' output, as on Fugaku."""
    path = fake_release(site.prefix, "a")
    write_record(path / "manifest.json", {"name": "a", "mpi": mpi})
    run = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@" > /dev/null'
    script(path / "bin/fxstack", f'if [ "$1" = run ]; then {run}; fi; {body}')


@pytest.mark.parametrize(("mpi", "nodes", "ranks"), [(FUJITSU_MPI, 2, 2), (OPEN_MPI, 1, 2), (None, 1, 2)])
def test_training_is_one_job_on_the_nodes_that_the_releases_mpi_can_use(
    site: Site, mpi: Json | None, nodes: int, ranks: int
) -> None:
    result = {"sample": "x", "ranks": 2, "backend": "mpi", "hosts": ["cn7", "cn7"], "test_accuracy": 0.9}
    release_that(site, f"echo '{json.dumps(result)}'", mpi)
    releases.activate(site.prefix, "a", None, event=event())
    site.own()
    context = site.context()
    options = {
        "nodes": 2,
        "ranks_per_node": 0,
        "steps": 800,
        "min_accuracy": 0.85,
        "timeout": 1800,
        "candidate": False,
        "named": None,
        "allow_tcp": False,
        "submit": {"executor": "ssh"},
        "lost_hosts": [],
    }
    trained = training.train(context, **options)
    training.record(context, trained)
    assert "changed" not in training.train(context, **options)
    assert [(job["nodes"], job["ranks"], job["seconds"]) for job in site.jobs] == [(nodes, ranks, 1920)]
    assert any("Training on one node" in line for line in site.said) == (nodes == 1)
    text = status.summarize(
        context,
        nodes=[context.node],
        activations=[],
        trainings=[trained],
        lost_hosts=[],
        modulefile_link_dir="",
    )["text"]
    assert "over mpi on cn7, the same" in text
    assert "pjsub" in text


@pytest.mark.parametrize(("body", "kept"), [("echo no libmpi; exit 1", []), ("sleep 600", ["a"])])
def test_a_release_is_rejected_for_failing_but_not_for_a_cancelled_job(
    site: Site, body: str, kept: list[str]
) -> None:
    release_that(site, body, None)
    site.own()
    context = site.context()
    context.platform["release"] = "a"
    if kept:
        write(site.pjm / "spool/closed")
        site.reactions["is queued"] = lambda: site.end(1)
    with pytest.raises(FxstackError, match="was cancelled" if kept else "no libmpi"):
        release.verify(context, None, False)
    assert releases.status(site.prefix)["releases"] == kept
    assert [(job["ranks"], job["seconds"]) for job in site.jobs] == [(2, 1020)]
