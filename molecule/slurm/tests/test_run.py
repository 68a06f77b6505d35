"""alice's own jobs, submitted with `fxstack run` from the login node."""

import json
import re
from pathlib import Path

import pytest

RUN = "cd /shared && fxstack/*/current/bin/fxstack run --submit slurm --queue a64fx --nodes 2"
DESCEND = (Path(__file__).parents[2] / "training/files/descend.py").read_text()
ODD = ["a b", "it's", '"$HOME"', "*", "", "a\n#SBATCH --nodes=9"]
PRESS = """
import signal, subprocess, sys
job = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True)
for number in (signal.SIGUSR1, signal.SIGINT):
    print(job.stdout.readline(), job.stdout.readline())
    job.send_signal(number)
print(job.stdout.read(), job.wait())
"""


@pytest.fixture(scope="module")
def alice(node):
    """The other tests want the login node bare again."""
    node("login").check_output("dnf -qy install python3.11")
    yield node("login", user="alice")
    node("login").check_output("dnf -qy remove python3.11")


def test_two_nodes_train_under_srun_in_a_submitted_job_from_copies_that_sbcast_brought(alice):
    sample = "fxstack sample fashion-mnist --steps 50 --min-accuracy 0.6 --json"
    result = json.loads(alice.check_output(f"{RUN} --srun --stage -- {sample}"))
    assert (result["hosts"], result["backend"]) == (["cn1", "cn2"], "mpi")
    left = alice.check_output("srun -p a64fx -N2 sh -c 'ls /var/tmp/fxstack-stage-*'").split()
    assert (len(left), len(set(left))) == (2, 1)  # the same copy on each, and no archive


@pytest.mark.parametrize("launcher", ["", "--srun"])
def test_resources_reach_slurm_and_arguments_every_rank(alice, launcher):
    show = (
        "import os, sys; e = os.environ; "
        "print([os.uname().nodename, sys.argv[1:], e['SLURM_MEM_PER_NODE'], e.get('https_proxy', e['A'])]); "
        "e['FXSTACK_RANK'] == '0' and os.system('squeue -h -j $SLURM_JOB_ID -o %l')"
    )
    run = f"{RUN} {launcher} --ranks-per-node 2 --time 7m --memory 1M -- python -c %s" + " %s" * len(ODD)
    printed = alice.check_output(f"export A=mine https_proxy=http://127.0.0.1:1; {run}", show, *ODD)
    assert sorted(printed.splitlines()) == [
        "7:00",
        *(str([f"cn{n}", ODD, "1", "mine"]) for n in (1, 1, 2, 2)),
    ]


def test_a_killed_rank_is_named_and_the_job_resumes_from_its_checkpoint(alice):
    folder = alice.check_output("mktemp -d -p /shared")
    done = alice.run(f"{RUN} --srun --retries 1 -- python -c %s {folder} kill", DESCEND)
    assert "Rank 1 on cn2 failed first: it was killed (SIGKILL, 137)" in done.stderr
    results = [(each["size"], each["first"]) for each in map(json.loads, done.stdout.splitlines())]
    assert (done.rc, results) == (0, [(2, 10)] * 2)


def test_more_cores_than_the_job_has_are_refused_with_status_2(alice):
    cores = int(alice.check_output("nproc")) + 1
    done = alice.run(f"{RUN} --cores-per-rank {cores} -- touch ran")
    assert f"needs {cores} cores on cn1" in done.stderr
    assert (done.rc, alice.file("/shared/ran").exists) == (2, False)


def test_slurms_time_limit_is_named(alice):
    shorten = "scontrol update job=$SLURM_JOB_ID endtime=now+2; sleep 600"
    done = alice.run(f"{RUN} --time 5m -- sh -c %s", shorten)
    assert re.search(r"Slurm job \d+ reached its time limit", done.stderr), done.stderr
    assert (done.rc, "(TIMEOUT on cn[1-2]) reached its time limit" in done.stderr) == (1, True)


def test_usr1_and_then_ctrl_c_let_both_nodes_save(alice):
    job = "trap 'echo usr1' USR1; trap 'sleep 3; echo saved; exit' TERM; echo up; "
    job += "while :; do sleep 600 & wait; done"
    run = RUN.replace("&&", "&& python3.11 -c %s")
    printed = alice.check_output(f"{run} --srun -- sh -c %s", PRESS, job)
    assert printed.split() == ["up", "up", "usr1", "usr1", "saved", "saved", "1"]


def test_after_scancel_both_nodes_get_one_sigterm_and_time_to_save(alice):
    code = (
        "import os, signal, time; got = []; signal.signal(15, lambda *_: got.append(15)); "
        "os.system('touch up$FXSTACK_RANK; [ -e up0 ] && [ -e up1 ] && scancel $SLURM_JOB_ID')\n"
        "while not got: time.sleep(.1)\n"
        "time.sleep(4); print('saved', got)"
    )
    done = alice.run(f"{RUN} -- python -c %s", code)
    assert (done.rc, done.stdout) == (1, "saved [15]\n" * 2), done.stderr


def test_the_time_left_is_slurms_own(alice):
    done = alice.run(f"{RUN} --scheduler-option=--time=10 --grace 1h -- true")
    left = re.search(r"the job has only (\d+)", done.stderr)
    assert (done.rc, 300 < int(left[1]) <= 600) == (2, True), done.stderr


def test_a_job_that_can_never_start_is_cancelled(alice):
    done = alice.run(f"{RUN} --queue short --time 1h -- true")
    assert (done.rc, "can never start (Partition" in done.stderr) == (2, True), done.stderr
    assert alice.check_output("squeue -h") == ""


def test_a_stalled_rank_is_named_within_its_timeout(alice):
    hang = (Path(__file__).parents[2] / "research/files/hang.py").read_text()
    done = alice.run(f"{RUN} --srun --stall-timeout 20s -- python -c %s", hang)
    waits = re.findall(
        r"(?s)Stalled: rank 1 on cn2\. The others .*? for (\d+) s\..*? in read_batch", done.stderr
    )
    assert (done.rc, [int(seconds) <= 21 for seconds in waits]) == (1, [True, True]), done.stderr
