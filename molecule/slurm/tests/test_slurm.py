"""What alice can do from the login node alone, through real Slurm."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from fxlab import ssh
from fxlab.engine import find_engine
from fxlab.settings import Lab

from fxstack._core import code
from fxstack._deploy.executor import JOB_TITLES, Executor, JobError

PREFIX = "/shared/fxstack"
LOGIN = "--limit=login"

# A build that takes two jobs and no processor time.
SLOW_WORK = """
import time

def slow(prefix, mark):
    begun = prefix.root.parent / mark
    if not begun.exists():
        begun.touch()
        print("FXSTACK-PROGRESS half done")
        time.sleep(600)
    return "resumed"
"""


@pytest.fixture
def alice(node):
    return node("login", user="alice")


@pytest.fixture
def admin(node):
    return node("login")


def ended(admin):
    """The work of each job that has ended."""
    return re.findall(r" Name=fxstack-([a-z]+)-", admin.check_output("cat /var/log/slurm-jobs"))


def current(alice):
    return alice.check_output(f"basename $(readlink {PREFIX}/*/current)")


def leftovers(admin):
    return admin.check_output("find /shared /home -name '.fxstack-job-*' -o -name oops")


def test_two_nodes_without_sshd_trained_from_a_bare_login_node(alice):
    result = json.loads(alice.check_output(f"cat {PREFIX}/.fxstack/history-*.json"))["training"]["result"]
    assert (result["hosts"], result["backend"]) == (["cn1", "cn2"], "mpi")
    for name in ("cn1", "cn2"):
        assert "Connection refused" in alice.run(f"! ssh -o BatchMode=yes {name} true").stderr
    assert alice.run("rpm -q python3.11 make openmpi").stdout.count("not installed") == 3
    assert alice.check_output(f"find {PREFIX} ! -user alice") == ""


def test_a_run_with_nothing_to_change_submits_one_job(controller, admin):
    before = ended(admin)
    outcome = controller.converge(LOGIN).require_success()
    assert (outcome.changed, ended(admin), leftovers(admin)) == (0, [*before, "probe"], "")
    assert "Trained earlier: 2 ranks over mpi on cn1, cn2" in outcome.text


def test_check_mode_leaves_nothing(controller, admin):
    before = admin.check_output("ls -A /shared /home/alice")
    assert controller.converge(LOGIN, "--check", fxstack_prefix="/shared/new/apps").require_success().changed
    assert admin.check_output("ls -A /shared /home/alice") == before


def test_a_users_own_job_gets_its_ranks_on_all_its_nodes(alice):
    job = f"{PREFIX}/*/current/bin/fxstack run -- uname -n"
    alice.check_output("cd /shared && sbatch --wait -p a64fx -N 2 -n 4 --export=NONE -o ranks --wrap %s", job)
    assert sorted(alice.check_output("cat /shared/ranks").split()) == ["cn1"] * 2 + ["cn2"] * 2


def test_a_killed_playbooks_job_is_taken_up_again(controller, admin):
    before = ended(admin)
    admin.check_output("scontrol update partition=a64fx state=down")
    try:
        first = controller.start("playbooks/preflight.yml", LOGIN)
        wait_for("is queued (PartitionDown)", first)
        os.killpg(first.process.pid, signal.SIGKILL)
        first.wait()
        assert 'it\'s `touch /shared/oops` "text"' in admin.check_output("squeue -h -o %k")
        second = controller.start("playbooks/preflight.yml", LOGIN)
        wait_for("taken up again", second)
    finally:
        admin.check_output("scontrol update partition=a64fx state=up")
    second.wait().require_success()
    assert (ended(admin), leftovers(admin)) == ([*before, "probe"], "")


def wait_for(words, run):
    deadline = time.monotonic() + 300
    while words not in run.log.read_text():
        assert time.monotonic() < deadline and run.process.poll() is None, run.log.read_text()
        time.sleep(0.5)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"ansible_user": "root"}, "jobs never run as root"),
        ({"fxstack_scheduler_queue": "a46fx"}, "invalid partition specified: a46fx"),
        ({"fxstack_scheduler_queue": "short"}, "can never start (Partition"),  # Config, then TimeLimit
        ({"fxstack_prefix": "~/fxstack"}, "compute nodes may not see ~/fxstack"),  # homes are node-local
    ],
)
def test_what_cannot_work_is_named_and_leaves_nothing(controller, admin, variables, words):
    outcome = controller.play("playbooks/preflight.yml", LOGIN, **variables)
    assert outcome.status != 0
    assert words in outcome.text
    assert (leftovers(admin), admin.check_output("squeue -h")) == ("", "")


class AliceOnLogin:
    def run(self, command, stdin):
        command = f"export SQUEUE_PARTITION=a64fx; {command}"  # her own filter hides other jobs
        login = ["ssh", "-F", ssh.config_path(Lab.from_environment()), "alice@login", command]
        done = subprocess.run(login, input=stdin, capture_output=True, check=False)
        return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.fixture
def slow_build(monkeypatch, alice, request):
    plain, work = code.with_imports, {"__name__": "work"}
    exec(SLOW_WORK, work)

    def with_work(modules):
        return {**plain(set(modules) - {"work"}), "work.py": SLOW_WORK}

    def build(when_half_done):
        chosen = {
            "executor": "slurm",
            "queue": "",
            "account": "",
            "time_limit": "60",
            "options": [],
            "max_jobs": 10,
        }
        said = []

        def say(line):
            said.append(line)
            if line == "half done":
                when_half_done()

        executor = Executor(AliceOnLogin().run, PREFIX, alice.check_output("uname -m"), chosen, say)
        return executor.call(work["slow"], mark=f"{request.node.name}-{time.time()}"), said

    monkeypatch.setattr(code, "with_imports", with_work)
    monkeypatch.setitem(JOB_TITLES, work["slow"], "spack")
    return build


def test_a_build_goes_on_after_slurms_time_limit(slow_build, admin):
    result, said = slow_build(lambda: None)
    assert result == "resumed"
    assert re.search(r"half done\n.*reached its time limit\n.*is submitted", "\n".join(said))
    assert re.findall(r"JobState=(\w+)", admin.check_output("tail -2 /var/log/slurm-jobs")) == [
        "TIMEOUT",
        "COMPLETED",
    ]


def test_a_cancelled_build_is_not_submitted_again(slow_build, alice):
    with pytest.raises(JobError, match=r"CANCELLED on cn\d, was cancelled"):
        slow_build(lambda: alice.check_output("scancel --user=alice"))


def test_a_failed_node_is_named(slow_build, admin):
    try:
        with pytest.raises(JobError, match=r"NODE_FAIL.* lost its node"):
            slow_build(
                lambda: admin.check_output("scontrol update node=$(squeue -h -o %N) state=down reason=x")
            )
    finally:
        admin.run("scontrol update node=cn[1-2] state=resume")


def test_a_second_release_rollback_prune_and_remove(controller, alice, admin):
    first, before = current(alice), ended(admin)
    stack = controller.stack("second", ("environment:\n", 'environment:\n  SECOND: "1"\n'))
    controller.converge(LOGIN, fxstack_stack=stack, fxstack_train=False).require_success()
    assert current(alice).startswith("second-")
    wait = "import os, time; open('/shared/holding', 'w'); time.sleep(900)"
    alice.check_output(
        "sbatch -p a64fx -J hold -o /dev/null --wrap %s", f'{PREFIX}/*/current/bin/python -c "{wait}"'
    )
    alice.check_output("timeout 300 sh -c 'until [ -e /shared/holding ]; do sleep .2; done'")
    controller.play("playbooks/rollback.yml", LOGIN, fxstack_train=False).require_success()
    assert current(alice) == first
    outcome = controller.play("playbooks/prune.yml", LOGIN, fxstack_prune_min_age_days=0).require_success()
    assert "it is held by a running job" in outcome.text  # the login node sees only its lock
    alice.check_output("scancel -n hold; while squeue -h | grep -q .; do sleep .2; done")
    controller.play("playbooks/prune.yml", LOGIN, fxstack_prune_min_age_days=0).require_success()
    assert alice.check_output(f"ls {PREFIX}/*/releases") == first
    controller.play("playbooks/remove.yml", LOGIN).require_success()
    assert not alice.file(PREFIX).exists
    assert " ".join(ended(admin)[len(before) :]) == "probe install sample probe sample probe probe probe"


def test_an_admin_with_ssh_lets_slurm_run_the_proof(controller, admin):
    for name in ("cn1", "cn2"):
        find_engine(controller.lab)("exec", controller.lab.container(name), "systemctl", "start", "sshd")
    settings = {"ansible_user": "root", "fxstack_executor": "ssh", "fxstack_mpi_place_keys": False}
    settings.update(fxstack_train_executor="slurm", fxstack_train_dir="/shared")
    before = ended(admin)
    refused = controller.converge("--limit=compute", **settings, fxstack_scheduler_queue="none")
    assert "could not be proven, and was not activated. fxstack: sbatch refused the job" in refused.text
    assert "not trained" in controller.play("playbooks/status.yml", "--limit=compute", **settings).text
    outcome = controller.converge("--limit=compute", **settings).require_success()
    assert "Trained: 2 ranks over mpi on cn1, cn2" in outcome.text
    assert ended(admin)[len(before) :] == ["run"]
    assert admin.run("ls -d /shared/fxstack-proof-*").failed
