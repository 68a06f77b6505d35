"""bob's own jobs, over SSH from cn1, on nodes with a bridge to nowhere; cn2 sets a dead proxy."""

import json
from pathlib import Path

import pytest
from fxlab.engine import find_engine
from fxlab.settings import LAB_DIR, Lab

RUN = "/shared/fxstack/*/current/bin/fxstack run"
DESCEND = (Path(__file__).parents[1] / "files/descend.py").read_text()
WEIGHT = pytest.approx(0.5 + 99.5 * 0.75**20)  # after 20 steps on two ranks

BRIDGE = "ip link add docker0 up type bridge && ip address add 172.31.99.1/24 dev docker0"
MIRRORED = """
import os, tensorflow as tf
strategy = tf.distribute.MultiWorkerMirroredStrategy()
own = strategy.run(lambda: tf.constant(1.0 + strategy.cluster_resolver.task_id))
print(os.uname().nodename, float(strategy.reduce("SUM", own, None)))
"""


@pytest.fixture(scope="module")
def bob(node):
    first = node("cn1", user="bob")
    first.check_output("[ -e .ssh/id_ed25519 ] || ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519")
    key = first.check_output("cat .ssh/id_ed25519.pub")
    node("cn2", user="bob").check_output("mkdir -p -m 700 .ssh && echo %s >> .ssh/authorized_keys", key)
    host_key = node("cn2").check_output("cat /etc/ssh/ssh_host_ed25519_key.pub")
    first.check_output("echo cn2 %s > .ssh/known_hosts", host_key)
    node("cn2", user="bob").check_output("echo export http_proxy=http://127.0.0.1:1 > .bashrc")
    for name in ("cn1", "cn2"):
        node(name).check_output(f"ip link show docker0 || {{ {BRIDGE}; }}")
    return first


def descend(bob, fault, options=""):
    folder = bob.check_output("mktemp -d -p /shared")
    return bob.run(f"{RUN} --hosts cn[1-2] {options} -- python -c %s {folder} {fault}", DESCEND)


def left(node):
    """Open MPI's own daemon may need a moment more than mpirun."""
    node("cn2").run("timeout 10 sh -c 'while pgrep -x orted; do sleep .2; done'")
    lines = [node(name).run("pgrep -a -u bob").stdout for name in ("cn1", "cn2")]
    return [line for line in "".join(lines).splitlines() if "sshd" not in line and "systemd" not in line]


def test_a_killed_rank_is_named_and_the_job_resumes_from_its_checkpoint(bob, node):
    done = descend(bob, "kill", "--retries 1 --log-dir logs")
    assert "Rank 1 on cn2 failed first: it was killed (SIGKILL, 137)" in done.stderr
    results = sorted(map(json.loads, done.stdout.splitlines()), key=lambda result: result["host"])
    assert results == [{"host": host, "size": 2, "first": 10, "weight": WEIGHT} for host in ("cn1", "cn2")]
    assert (done.rc, left(node)) == (0, [])
    assert json.loads(bob.check_output("cat $(ls -d logs/* | tail -1)/attempt-2/rank-1.log")) == results[1]


def test_a_segmentation_fault_is_named(bob, node):
    done = descend(bob, "segfault")
    assert "Rank 1 on cn2 failed first: segmentation fault (139)" in done.stderr
    assert (done.rc, left(node)) == (1, [])


def test_a_rank_over_its_nodes_memory_limit_is_named(bob, node):
    lab = Lab.from_environment()

    def limit(size):
        find_engine(lab)("update", f"--memory={size}", f"--memory-swap={size}", lab.container("cn2"))

    limit("512m")
    try:
        done = descend(bob, "memory")
    finally:
        limit("1024g")
    assert "Rank 1 on cn2 failed first: out of memory (137)" in done.stderr
    assert (done.rc, left(node)) == (1, [])
    assert list(LAB_DIR.parent.rglob("oom")) == []  # conmon's, which would dirty the working tree


def test_tf_distribute_finds_its_workers(bob):
    printed = bob.check_output(f"{RUN} --hosts cn1,cn2 --time 5m -- python -c %s", MIRRORED)
    assert sorted(printed.splitlines()) == ["cn1 3.0", "cn2 3.0"]


def test_ctrl_c_leaves_nothing_on_either_node_and_mpi_is_kept_off_the_bridge(bob, node):
    job = "setsid sleep 600 >/dev/null 2>&1 & echo $OMPI_MCA_btl_tcp_if_exclude $http_proxy; sleep 600"
    press = (
        "import os, subprocess, sys; "
        "job = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True, start_new_session=True); "
        "print(job.stdout.readline() + job.stdout.readline(), end=''); "
        "os.killpg(job.pid, 2); print(job.wait())"
    )
    printed = bob.check_output(f"python3.11 -c %s {RUN} --hosts cn1,cn2 -- sh -c %s", press, job)
    assert (printed.split(), left(node)) == (["lo,sppp,docker0", "lo,sppp,docker0", "1"], [])


def test_both_nodes_get_bobs_variables_and_one_that_lacks_his_folder_refuses(bob):
    assert bob.check_output(f"HF_HOME=/hf {RUN} --hosts cn1,cn2 -- printenv HF_HOME") == "/hf\n/hf"
    done = bob.run(f"mkdir -p here && cd here && {RUN} --hosts cn1,cn2 -- pwd")
    assert (done.rc, done.stdout, "cannot be entered on cn2: /home/bob/here" in done.stderr) == (2, "", True)


def test_more_ranks_than_another_node_has_cores_are_refused_before_any_starts(bob, node):
    ranks = int(node("cn2").check_output("nproc")) + 1
    done = bob.run(f"{RUN} --hosts cn2 --ranks-per-node {ranks} -- touch /shared/ran")
    assert f"{ranks} ranks need {ranks} cores on cn2" in done.stderr
    assert (done.rc, bob.file("/shared/ran").exists) == (2, False)


def test_a_peer_that_cannot_be_reached_is_named(bob, node):
    done = node("cn2", user="bob").run(f"{RUN} --hosts cn2,cn1 -- true")  # he has no key for this way
    assert (done.rc, "A peer cannot be reached (cn1)" in done.stderr) == (1, True), done.stderr
