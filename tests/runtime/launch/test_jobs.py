"""`fxstack run` from a release without TensorFlow, as an ordinary user, with real mpirun and the PJM double.

The molecule scenarios `training` and `slurm` do the like across nodes.
"""

from __future__ import annotations

import contextlib
import json
import os
import pwd
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

import pytest
import yaml

from fxstack._core import code as own_code
from fxstack._core.files import Json, read_record, write_record
from fxstack._core.process import Log
from fxstack._node.release import install
from tests.support import ARCH, PATIENCE, mode, output, pjm_double, run, script, tool, wait_for, write

HOST = os.uname().nodename
ODD = ["a b", "it's", '"$HOME"', "`id`", "*", "", "--nodes", "a\n#PJM -L node=9", "\\", "富岳"]
CPUS = sorted(os.sched_getaffinity(0))[:2]
TWO = ["--ranks-per-node=2", "--oversubscribe"]
# Each rank leaves a process in another session, and goes on once all have.
STRAYS = """
setsid sh -c 'echo $$ >stray.$FXSTACK_RANK; exec sleep 600' </dev/null >/dev/null 2>&1 &
until [ -s stray.0 ] && [ -s stray.1 ]; do sleep .05; done
"""


class User:
    """Has a prefix with one release, and a working folder."""

    def __init__(self, top: Path, python: str) -> None:
        self.top, self.python, self.prefix = top, python, top / "my prefix"
        self.release = self.prefix / ARCH / "releases/bare"
        output(python, "-m", "venv", "--without-pip", self.release)
        mpi = {"kind": "openmpi", "root": "/usr", "launcher": tool("mpirun"), "library_dirs": []}
        self.manifest = {"arch": ARCH, "mpi": mpi, "environment": {"TF_OF_THE_STACK": "1"}}
        install.complete(self.release, self.manifest, own_code.of_release(), Log(top / "log", "install"))
        (self.prefix / ARCH / "current").symlink_to("releases/bare")
        account = pwd.getpwnam("nobody")
        self.ids = (
            {} if os.geteuid() else {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        )

    def begin(self) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="it's $work ", dir=self.top))
        self.temporary = Path(tempfile.mkdtemp(dir=self.top))
        self.own(self.home, self.temporary)
        self.environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.home), "TMPDIR": str(self.temporary)}
        self.use()

    def own(self, *folders: Path) -> None:
        for path in [path for folder in folders for path in (folder, *folder.rglob("*"))] if self.ids else []:
            os.lchown(path, self.ids["user"], self.ids["group"])

    def use(self, **mpi: str) -> None:
        write_record(
            self.release / "manifest.json", {**self.manifest, "mpi": {**self.manifest["mpi"], **mpi}}
        )

    def options(self, **variables: str) -> Json:
        return {"cwd": self.home, "env": {**self.environment, **variables}, **self.ids}

    def run(self, *words: object, **variables: str) -> subprocess.CompletedProcess[str]:
        return run(self.release / "bin/fxstack", "run", *words, **self.options(**variables))

    @contextlib.contextmanager
    def start(self, *words: str, **streams: Any) -> Iterator[subprocess.Popen[str]]:
        pipes: Any = {**dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), **streams}
        command = [self.release / "bin/fxstack", "run", *words]
        with subprocess.Popen(
            command, text=True, start_new_session=True, **pipes, **self.options()
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    @property
    def logs(self) -> Path:
        (folder,) = [*self.temporary.glob("fxstack-run-*"), *self.home.glob("fxstack-logs/run-*")]
        return folder

    def processes(self) -> list[str]:
        """All that work in this test's folder."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(process / "cwd") == str(self.home):
                    found.append((process / "cmdline").read_text())
        return found


@pytest.fixture(scope="module")
def installed() -> Iterator[User]:
    python = shutil.which("python3", path="/usr/bin") or pytest.skip("needs /usr/bin/python3")
    with tempfile.TemporaryDirectory(prefix="fxstack-test-") as top:  # pytest's own is closed to other users
        os.chmod(top, 0o755)
        yield User(Path(top), python)


@pytest.fixture
def user(installed: User) -> User:
    installed.begin()
    return installed


@pytest.mark.skipif(len(CPUS) < 2, reason="needs 2 cores")
def test_each_rank_has_its_own_core_its_arguments_and_its_log(user: User) -> None:
    show = (
        "import json, os, sys; "
        "print(json.dumps([sorted(os.sched_getaffinity(0)), sys.argv[1:], dict(os.environ)]))"
    )
    options = user.options(TF_NUM_INTRAOP_THREADS="7", https_proxy="http://proxy.invalid")
    command = [user.release / "bin/fxstack", "run", "--ranks-per-node=2", "--", "python", "-c", show, *ODD]
    done = run(tool("taskset"), "-c", ",".join(map(str, CPUS)), *command, **options)
    assert (done.returncode, done.stderr, os.listdir(user.home)) == (0, "", [])
    ranks = sorted(map(json.loads, done.stdout.splitlines()))
    assert [(cpus, words) for cpus, words, _ in ranks] == [([cpu], ODD) for cpu in CPUS]
    for rank, (_, _, variables) in enumerate(ranks):
        assert (variables["OMP_NUM_THREADS"], variables["TF_NUM_INTRAOP_THREADS"]) == ("1", "7")
        assert not {"https_proxy", "FXSTACK_CONTROL"} & set(variables)
        config = json.loads(variables["TF_CONFIG"])
        assert (config["task"]["index"], len(set(config["cluster"]["worker"]))) == (rank, 2)
        assert json.loads((user.logs / f"attempt-1/rank-{rank}.log").read_text()) == ranks[rank]
    assert (mode(user.logs), read_record(user.logs / "result.json")) == (
        0o700,
        {"attempts": 1, "failure": None},
    )


def test_more_ranks_than_the_cpuset_has_cores_are_refused_before_any_starts(user: User) -> None:
    command = [tool("taskset"), "-c", CPUS[0], user.release / "bin/fxstack", "run", "--ranks-per-node=2"]
    done = run(*command, "touch", "ran", **user.options())
    assert (done.returncode, os.listdir(user.home)) == (2, [])
    assert f"2 ranks need 2 cores on {HOST}, but this job may use 1" in done.stderr
    shared = user.options(FXSTACK_OVERSUBSCRIBE="1", FXSTACK_LOG_DIR="")  # as a deployment asks
    assert output(*command, "echo", "ran", **shared) == "ran\nran"
    assert os.listdir(user.temporary) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["resnet"], "resnet is not a sample"),
        (["mnist-allreduce", "--batch=x"], "--batch must be a whole number"),
        (["fashion-mnist", "--data=/nowhere"], "/nowhere"),
    ],
)
def test_a_samples_bad_input_is_refused_before_any_rank_starts(
    user: User, words: list[str], cause: str
) -> None:
    packages = next(user.release.glob("lib/*/site-packages"))
    shutil.copytree(Path(yaml.__file__).parent, packages / "yaml", dirs_exist_ok=True)
    done = user.run(*TWO, "--retries=2", "--", "fxstack", "sample", *words)
    assert (done.returncode, done.stderr.count(cause), f"On {HOST}: " in done.stderr) == (2, 1, True)
    assert not list(user.logs.glob("*/rank-*.log"))


@pytest.mark.parametrize(
    "words", [["resnet"], ["mnist-allreduce", "--bach=1"], ["mnist-allreduce", "--rate=0"]]
)
def test_a_samples_bad_options_never_reach_the_queue(user: User, pjm: Path, words: list[str]) -> None:
    done = user.run(*SUBMIT, "--", "fxstack", "sample", *words)
    assert (done.returncode, jobs(pjm)) == (2, [])


WHERE = "import fxstack._core.own_release as r; print(r.required().path, r.required().prefix.root, sep='|')"


def test_staged_ranks_run_from_one_copy_that_later_jobs_reuse(user: User) -> None:
    stage = [*TWO, f"--stage-dir={user.temporary}", "--"]
    done = user.run(*stage, "python", "-c", WHERE)
    (line,) = set(done.stdout.splitlines())
    copy, prefix = map(Path, line.split("|"))
    assert (done.returncode, prefix, user.temporary in copy.parents) == (0, user.prefix, True), done.stderr
    assert str(user.prefix) not in (copy / "bin/fxstack").read_text()
    (archive,) = user.home.glob(".cache/fxstack/stage/*.tar")
    archive.write_text("never read again")
    through_current = user.prefix / ARCH / "current/bin/python"
    assert user.run(*stage, through_current, "-c", WHERE).stdout == done.stdout


def test_a_copy_that_cannot_be_made_starts_no_rank_and_leaves_no_part(user: User) -> None:
    stage = [f"--stage-dir={user.temporary}", "--"]
    assert user.run(*stage, "true").returncode == 0
    (root,) = user.temporary.glob("fxstack-stage-*")
    shutil.rmtree(next(root.glob("[0-9a-f]*")))
    (archive,) = user.home.glob(".cache/fxstack/stage/*.tar")
    os.truncate(archive, 100_000)
    done = user.run(*stage, "touch", "ran")
    assert (done.returncode, "could not be staged" in done.stderr, os.listdir(root)) == (1, True, [".lock"])
    assert user.run(*stage, "true").returncode == 0
    shutil.rmtree(root)
    root.symlink_to(user.home)
    assert "belongs to someone else" in user.run(*stage, "touch", "ran").stderr
    assert user.run("--stage-dir=my disk", "touch", "ran").returncode == 2
    assert not (user.home / "ran").exists()


def test_data_is_read_from_a_copy_that_refuses_output_and_follows_changes(user: User) -> None:
    words = ["--data=my data/", "my data/a", "my data/out", "my database"]
    job = [f"--stage-dir={user.temporary}", "--stage-data=my data", "--", "sh", "-c"]
    job += ['cat "$2"; touch "$1x" "${1#*=}x" 2>/dev/null; printf "\\n%s" "$FXSTACK_STAGED_DATA" "$@"', "sh"]
    (user.home / "my data").mkdir()
    (user.home / "my data/a").symlink_to("../my database")
    (user.home / "my data/b").touch()
    for content in ("first", "second"):
        write(user.home / "my database", content)
        read, copy, *given = user.run(*job, *words).stdout.splitlines()
        assert (read, copy.startswith(f"{user.temporary}/fxstack-stage-")) == (content, True)
        assert given == [f"--data={copy}/", f"{copy}/a", *words[2:]]
        assert sorted(os.listdir(copy)) == ["a", "b"]
    assert "is not a folder" in user.run("--stage-data=my database", "true").stderr


def test_ranks_can_meet_as_torch_distributed_does(user: User) -> None:
    names = "$RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $GROUP_RANK $GLOO_SOCKET_IFNAME $MASTER_ADDR"
    lines = sorted(user.run(*TWO, "--", "sh", "-c", f"echo {names} $MASTER_PORT").stdout.splitlines())
    port = int(lines[0].split()[-1])
    assert lines == [f"{rank} {rank} 2 2 0 lo 127.0.0.1 {port}" for rank in (0, 1)]


def test_a_pjm_job_is_staged_through_mpiexec(user: User, pjm: Path) -> None:
    stage = [f"--stage-dir={user.temporary}", "--", "python", "-c", WHERE]
    done = user.run(*SUBMIT, *TWO, *stage, FXSTACK_STAGE_CACHE=str(user.home))
    assert (done.returncode, done.stdout.count(f"{user.temporary}/fxstack-stage-")) == (0, 2), done.stderr


def test_output_is_live_and_input_reaches_rank_0(user: User) -> None:
    with user.start(
        "--label", "--", "python", "-c", "import sys; print('a\\nb'); print(sys.stdin.readline())"
    ) as job:
        assert [job.stdout.readline(), job.stdout.readline()] == ["[0] a\n", "[0] b\n"]
        assert job.communicate("c\n", PATIENCE) == ("[0] c\n[0] \n", "")


def test_much_output_arrives_whole_and_in_whole_lines(user: User) -> None:
    code = "import os; [print(os.environ['FXSTACK_RANK'] * 9000) for _ in range(300)]"
    assert (
        sorted(user.run(*TWO, "python", "-c", code).stdout.split()) == ["0" * 9000] * 300 + ["1" * 9000] * 300
    )


def test_a_run_waits_for_a_slow_reader_and_ends_with_one_that_has_gone(user: User) -> None:
    with user.start("sh", "-c", "seq 40000; touch done") as job:
        wait_for((user.home / "done").exists)
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(2)
        assert job.communicate(timeout=PATIENCE)[0].split() == [str(n) for n in range(1, 40001)]
        assert job.returncode == 0
    with user.start("yes") as job:
        job.stdout.readline()
        job.stdout.close()
        assert (job.wait(PATIENCE), user.processes()) == (1, [])


def test_a_process_that_starts_as_its_rank_is_stopped_gets_sigterm_too(user: User) -> None:
    spawning = "while :; do sleep 600 & touch busy; done"
    failing = "until [ -e busy ]; do sleep .01; done; exit 3"
    done = user.run(
        *TWO, "--grace=20s", "sh", "-c", f"if [ $FXSTACK_RANK = 0 ]; then {spawning}; else {failing}; fi"
    )
    assert (done.returncode, user.processes()) == (1, [])
    assert "and killed" not in done.stderr


@pytest.mark.parametrize(
    ("deed", "cause", "words"),
    [
        ("kill -KILL $$", "killed", "it was killed (SIGKILL, 137)"),
        ("exec python -c 'import ctypes; ctypes.string_at(0)'", "segfault", "segmentation fault (139)"),
        ("kill -ILL $$", "illegal-instruction", "illegal instruction (132)"),
        ("python -c '1 / 0'; exit $?", "exception", "Python exception: ZeroDivisionError: division by zero"),
    ],
)
def test_a_failure_is_named_and_leaves_no_process(user: User, deed: str, cause: str, words: str) -> None:
    done = user.run(*TWO, "sh", "-c", f"{STRAYS}[ $FXSTACK_RANK = 0 ] || {{ {deed}; }}; sleep 600")
    assert (done.returncode, user.processes()) == (1, [])
    assert f"fxstack: Rank 1 on {HOST} failed first: {words}" in done.stderr
    assert done.stderr.endswith(f"See {user.logs}/attempt-1/rank-1.log\n")
    assert read_record(user.logs / "result.json")["failure"]["cause"] == cause


@pytest.mark.parametrize("how", ["ctrl-c", "term", "kill"])
def test_a_run_that_is_ended_leaves_no_process(user: User, how: str) -> None:
    with user.start(
        *TWO, "--retries=3", "--grace=1s", "sh", "-c", f"trap '' TERM; {STRAYS}echo up; sleep 600"
    ) as job:
        assert job.stdout.readline() == "up\n"
        if how == "ctrl-c":
            os.killpg(job.pid, signal.SIGINT)
        else:
            job.send_signal(signal.SIGTERM if how == "term" else signal.SIGKILL)
        status = job.wait(PATIENCE)
        if how == "kill":
            wait_for(lambda: not user.processes())
        else:
            assert (status, user.processes()) == (1, [])
            assert "was interrupted by SIG" in job.stderr.read()
    assert not (user.logs / "attempt-2").exists()


def test_a_killed_wrapper_takes_its_program_along(user: User) -> None:
    done = user.run("sh", "-c", "sleep 600 & kill -KILL $PPID; wait")
    assert (done.returncode, user.processes()) == (1, [])
    assert f"Rank 0 on {HOST} failed first: it vanished" in done.stderr


def test_a_rank_that_aborts_mpi_is_named_though_mpirun_ends_the_others(user: User) -> None:
    code = (
        "import ctypes, os, time; mpi = ctypes.CDLL('libmpi.so.40', ctypes.RTLD_GLOBAL)\n"
        "mpi.MPI_Init(None, None)\n"
        "if os.environ['FXSTACK_RANK'] == '1': mpi.MPI_Abort(mpi.ompi_mpi_comm_world, 3)\n"
        "time.sleep(600)"
    )
    done = user.run(*TWO, "python", "-c", code, OMPI_MCA_btl="self,vader")
    assert (done.returncode, user.processes()) == (1, [])
    assert f"Rank 1 on {HOST} failed first" in done.stderr


def test_the_time_limit_ends_the_job_for_good(user: User) -> None:
    done = user.run("--time=2s", "--retries=1", "sleep", "600")
    assert (done.returncode, user.processes()) == (1, [])
    assert "reached its time limit of 2 seconds" in done.stderr
    assert "attempt 2" not in done.stderr


@pytest.mark.parametrize(("retries", "status", "printed"), [(1, 1, "1\n2\n"), (5, 0, "1\n2\n3\n")])
def test_a_failed_job_is_started_again_up_to_its_retries(
    user: User, retries: int, status: int, printed: str
) -> None:
    done = user.run(f"--retries={retries}", "sh", "-c", "echo $FXSTACK_ATTEMPT; [ $FXSTACK_ATTEMPT = 3 ]")
    assert (done.returncode, done.stdout) == (status, printed)
    assert (user.logs / "attempt-2/rank-0.log").read_text() == "2\n"


def test_a_launcher_that_starts_another_world_is_found_out_before_the_program_runs(user: User) -> None:
    body = 'while [ "$2" != -I ]; do shift; done; exec mpirun -np 1 "$@"'
    user.use(launcher=str(script(user.top / "one-rank", body)))
    done = user.run(*TWO, "touch", "ran")
    assert (done.returncode, os.listdir(user.home), user.processes()) == (1, [], [])
    assert f"world size is not what was asked for: 2 ranks, but {HOST} started rank 0 of 1" in done.stderr


def test_a_log_folder_that_cannot_be_written_is_refused_only_if_it_was_asked_for(user: User) -> None:
    done = user.run("--log-dir=/proc/logs", "touch", "ran")
    assert (done.returncode, "Cannot write logs in /proc/logs" in done.stderr) == (2, True)
    user.home.chmod(0o500)
    assert user.run("echo", "ran", PJM_JOBID="1").stdout == "ran\n"
    assert (user.logs / "attempt-1/rank-0.log").read_text() == "ran\n"


def test_tf_config_stays_the_users_and_stays_away_from_estimators(user: User) -> None:
    show = ["sh", "-c", "echo ${TF_CONFIG-none}"]
    assert user.run(*show, TF_CONFIG="mine").stdout == "mine\n"
    estimator = write(next(user.release.glob("lib/*/site-packages")) / "tensorflow_estimator.py")
    try:
        assert user.run(*show).stdout == "none\n"
        assert "worker" in user.run("--tf-config", *show).stdout
    finally:
        estimator.unlink()


def test_the_dry_run_is_what_runs_and_runs_by_itself(user: User) -> None:
    record = user.home / "words"
    user.use(launcher=str(script(user.top / "recorder", 'printf "%s\\0" "$0" "$@" >words; exec mpirun "$@"')))
    command = ["printf", "<%s>", *ODD]
    printed = user.run("--dry-run", *command).stdout
    assert (os.listdir(user.home), os.listdir(user.temporary)) == ([], [])
    expected = "".join(f"<{word}>" for word in ODD)
    assert user.run(*command).stdout == expected
    ran = record.read_text().split("\0")[:-1]
    assert shlex.split(printed)[-len(ran) :] == ran
    assert output("sh", "-c", printed, **user.options()) == expected


@pytest.fixture
def pjm(user: User) -> Iterator[Path]:
    """One node, with Fujitsu MPI."""
    root = user.temporary / "tcs"
    pjm_double.install(root, ["localhost"], user.python)
    user.own(root)
    user.use(kind="fujitsu", root=str(root), launcher=f"{root}/bin/mpirun")
    user.environment["PATH"] += f":{root}/bin"
    with subprocess.Popen([root / "bin/pjmd", "localhost"], **{**user.options(), "cwd": "/"}) as daemon:
        yield root
        daemon.terminate()


SUBMIT = ["--submit=pjm", "--account=hp000000"]


def jobs(pjm: Path) -> list[Json]:
    return [json.loads(file.read_text()) for file in sorted(pjm.glob("spool/*.json"))]


def test_a_pjm_job_gets_its_resources_and_shows_the_output_that_mpiexec_keeps(user: User, pjm: Path) -> None:
    asked = ["--queue=int", "--time=1:00:00", "--memory=28G", "--scheduler-option=-xSITE=a b"]
    show = "import os, sys; print([sys.argv[1:], os.getcwd(), *map(os.getenv, ['TF_A', 'SITE', 'TOKEN'])])"
    done = user.run(*SUBMIT, *TWO, *asked, "python", "-c", show, *ODD, TF_A="it's $x", TOKEN="secret")
    expected = str([ODD, str(user.home), "it's $x", "a b", "secret"])
    assert (done.returncode, done.stdout.splitlines()) == (0, [expected] * 2), done.stderr
    (job,) = jobs(pjm)
    resources = "-L node=1 -L elapse=1:00:00 -L node-mem=28672Mi -L rscgrp=int -g hp000000 --mpi proc=2"
    assert " ".join(job["words"]).startswith(resources)
    assert (user.logs / "attempt-1/rank-1.log").read_text() == expected + "\n"
    assert "secret" not in json.dumps(job)
    assert not (user.logs / "environment").exists()


def test_the_dry_run_of_a_submission_submits_the_same_job(user: User, pjm: Path) -> None:
    user.environment["TOKEN"] = "secret"
    printed = user.run(*SUBMIT, "--dry-run", "sh", "-c", 'printf "<%s>" $TOKEN "$@"', "sh", *ODD).stdout
    assert (jobs(pjm), os.listdir(user.home), "secret" in printed) == ([], [], False)
    assert "submitted" in output("sh", "-c", printed, **user.options())
    wait_for(lambda: jobs(pjm)[0]["state"] == "EXT")
    assert (user.logs / "stdout").read_text() == "".join(f"<{word}>" for word in ["secret", *ODD])


def test_a_node_of_another_architecture_takes_its_own_release(user: User, pjm: Path) -> None:
    other = {"x86_64": "i686"}.get(ARCH) or pytest.skip("needs x86_64")
    site = json.loads((pjm / "site.json").read_text())
    write(pjm / "site.json", json.dumps({**site, "wrapper": [tool("setarch"), other]}))
    done = user.run(*SUBMIT, "true")
    assert (done.returncode, f"sees no release for {other}" in done.stderr) == (1, True)
    script(user.prefix / other / "current/bin/fxstack", 'echo "$0" ${TF_OF_THE_STACK-} "$PATH"')
    printed = user.run(*SUBMIT, "true", PATH=f"/x86/bin:{user.environment['PATH']}").stdout
    assert printed == f"{user.prefix}/{other}/current/bin/fxstack /usr/bin:/bin:{pjm}/bin\n"


def test_a_job_that_pjm_ends_at_its_limit_is_submitted_again_and_counts_on(user: User, pjm: Path) -> None:
    job = "echo $FXSTACK_ATTEMPT; [ $FXSTACK_ATTEMPT = 2 ] || sleep 600"
    with user.start(*SUBMIT, "--retries=1", "sh", "-c", job) as process:
        assert process.stdout.readline() == "1\n"
        write(pjm / "spool/9714.end", "11")
        printed, said = process.communicate(timeout=PATIENCE)
    assert (process.returncode, printed, user.processes()) == (0, "2\n", []), said
    assert "Job 9714 (PJM CODE 11) reached its time limit" in said


def test_signals_reach_a_submitted_jobs_ranks_and_ctrl_c_lets_them_save(user: User, pjm: Path) -> None:
    job = "trap 'echo usr1' USR1; trap 'sleep 2; echo saved; exit' TERM; echo up; "
    job += "while :; do sleep 600 & wait; done"
    with user.start(*SUBMIT, "--time=1h", "--retries=1", "sh", "-c", job) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "usr1\n"
        os.killpg(process.pid, signal.SIGINT)
        printed, said = process.communicate(timeout=PATIENCE)
    assert (process.returncode, printed, "was cancelled" in said, len(jobs(pjm))) == (1, "saved\n", True, 1)
    wait_for(lambda: not user.processes())


def test_ctrl_c_cancels_a_job_that_waits_and_deletes_its_environment(user: User, pjm: Path) -> None:
    write(pjm / "spool/closed")
    with user.start(*SUBMIT, "true") as process:
        assert "is submitted" in process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(PATIENCE) == 1
    assert ([job["state"] for job in jobs(pjm)], os.listdir(user.logs)) == (["CCL"], ["job.sh"])


def test_a_submitted_job_stops_its_grace_ahead_of_pjm_and_counts_as_out_of_time(
    user: User, pjm: Path
) -> None:
    site = json.loads((pjm / "site.json").read_text())
    write(pjm / "site.json", json.dumps({**site, "wrapper": ["env", "PJM_ELAPSE_LIMIT=4"]}))  # never enforced
    done = user.run(*SUBMIT, "--time=1h", "sleep", "600")
    assert "seconds before the scheduler's" in done.stderr
    assert (done.returncode, "Job 9714 (PJM CODE 0) reached its time limit" in done.stderr) == (1, True)
    done = user.run(*SUBMIT, "--time=1m", "--grace=1m", "true")
    assert (done.returncode, "the job has only 60" in done.stderr, len(jobs(pjm))) == (2, True, 1)


def test_a_submitted_jobs_output_that_cannot_be_shown_is_a_failure(user: User, pjm: Path) -> None:
    with open("/dev/full", "w") as full, user.start(*SUBMIT, "echo", "result", stdout=full) as process:
        assert "could not be shown: No space left on device" in process.communicate(timeout=PATIENCE)[1]
    assert (process.returncode, (user.logs / "stdout").read_text()) == (1, "result\n")


def test_a_refused_submission_has_pjms_words_and_a_detached_one_its_number(user: User, pjm: Path) -> None:
    done = user.run("--submit=pjm", "true")
    assert (done.returncode, "PJM 0071" in done.stderr, os.listdir(user.home / "fxstack-logs")) == (
        2,
        True,
        [],
    )
    write(pjm / "spool/closed")
    assert user.run(*SUBMIT, "--detach", "true").stdout == "9714\n"
    assert [job["state"] for job in jobs(pjm)] == ["QUE"]
    assert (mode(user.logs), mode(user.logs / "environment")) == (0o700, 0o600)
