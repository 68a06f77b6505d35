"""One story, in order. After each fault, both nodes still have the release that they had."""

import os
import signal
import time

import pytest

DEPLOY = "playbooks/deploy.yml"  # without preflight, which would see some of these coming


@pytest.fixture
def active(node):
    def read(name, prefix="/opt/fxstack"):
        return node(name).check_output(f"readlink {prefix}/*/current").split("/")[1].partition("-")[0]

    return read


@pytest.fixture(scope="module")
def b(controller):
    return controller.variant("b")


def wait_for(run, host, condition):
    while host.run(condition).failed:
        assert run.process.poll() is None, run.log.read_text()[-3000:]
        time.sleep(0.2)


def works(node, prefix="/opt/fxstack"):
    fxstack = f"{prefix}/$(uname -m)/current/bin/fxstack"
    run = f"{fxstack} run --hosts cn1,cn2 -- fxstack sample fashion-mnist --steps 50 --min-accuracy 0.6"
    return "ranks: 2" in node("cn1", user="alice").check_output(run)


def test_a_full_disk_on_one_node_leaves_a_on_both(controller, node, active, b):
    node("cn1").check_output(
        "fallocate -l $(($(df --output=avail /small | tail -1) - 500000))K /small/filler"
    )
    outcome = controller.play(DEPLOY, fxstack_stack=b)
    assert outcome.status != 0
    assert "No space left on device" in outcome.text
    assert "cn1 failed or cannot be reached" in outcome.text
    assert (active("cn1"), active("cn2")) == ("tf2.20", "tf2.20")
    assert (
        node("cn1").check_output("ls /opt/fxstack/*/releases").startswith("tf2.20-")
    )  # B's space is free again
    assert works(node)
    node("cn1").check_output("rm /small/filler")


def test_a_run_killed_while_installing_leaves_a(controller, node, active, b):
    run = controller.start(DEPLOY, fxstack_stack=b)
    wait_for(run, node("cn1"), "ls -d /opt/fxstack/*/releases/b-*/lib/*/site-packages/tensorflow")
    node("cn1").check_output("pkill -KILL -f 'stdin.buffer.rea[d]'")
    node("cn1").run("pkill -KILL -x uv; pkill -KILL -f 'py_compil[e]'")  # whichever is at work
    os.killpg(run.process.pid, signal.SIGKILL)
    run.wait()
    assert node("cn1").run("ls /opt/fxstack/*/releases/b-*/manifest.json").failed
    assert (active("cn1"), active("cn2")) == ("tf2.20", "tf2.20")
    assert works(node)


def test_the_next_run_finishes_the_job(controller, node, active, b):
    assert "Trained: 2 ranks" in controller.play(DEPLOY, fxstack_stack=b).require_success().text
    assert (active("cn1"), active("cn2")) == ("b", "b")
    assert node("cn1").check_output("find /opt/fxstack/.fxstack -maxdepth 1 -name 'fxstack-*'") == ""


def test_a_node_that_cannot_activate_takes_the_other_back(controller, node, active):
    blocker = "/opt/fxstack/.fxstack/locks/install-$(uname -m)"
    node("cn2").check_output(f"rm {blocker} && mkdir {blocker}")
    outcome = controller.play("playbooks/rollback.yml", fxstack_train=False)
    node("cn2").check_output(f"rmdir {blocker}")
    assert outcome.status != 0
    assert outcome.changed == 2  # cn1 there, and back
    assert (active("cn1"), active("cn2")) == ("b", "b")


def test_two_deployments_at_once_leave_one_whole_release_active(controller, node, active):
    prefix = "/shared/fxstack"
    stacks = [controller.variant(name) for name in "cd"]
    settings = {"fxstack_prefix": prefix, "fxstack_train": False, "fxstack_modulefile_link_dir": ""}
    runs = [controller.start(DEPLOY, fxstack_stack=stack, **settings) for stack in stacks]
    outcomes = dict(zip("cd", (run.wait() for run in runs)))
    assert outcomes.pop(active("cn1", prefix)).status == 0
    assert "Another deployment made" in outcomes.popitem()[1].text
    assert works(node, prefix)
    assert len(node("cn1").check_output(f"ls {prefix}/*/releases/*/manifest.json").split()) == 2


def test_a_node_lost_during_a_run_keeps_the_others_back_unless_allowed(controller, node, active):
    run = controller.start(DEPLOY)
    wait_for(run, node("cn2"), "pgrep -f 'sample allreduc[e]'")
    controller.stop("cn2")
    assert "cn2 failed or cannot be reached" in run.wait().text
    assert active("cn1") == "b"
    outcome = controller.play("site.yml", fxstack_allow_partial=True)
    assert "Failed or unreachable, see above: cn2" in outcome.text
    assert active("cn1") == "tf2.20"


def test_a_forced_rebuild_takes_nothing_from_a_cache_and_may_fail_safely(controller, node, active):
    cc1plus = "$(/opt/rh/gcc-toolset-12/root/usr/bin/g++ -print-prog-name=cc1plus)"
    node("cn1").check_output(f"printf '#!/bin/sh\\nexit 1\\n' > {cc1plus}")
    assert "The Horovod build failed" in controller.play("playbooks/rebuild.yml", "--limit=cn1").text
    assert active("cn1") == "tf2.20"


def test_a_bad_data_set_stops_a_deployment_before_any_wheel_is_fetched(controller, node, tmp_path):
    (tmp_path / "train-images-idx3-ubyte").write_text("other pixels")
    outcome = controller.play(
        DEPLOY,
        fxstack_prefix="/shared/other",
        fxstack_modulefile_link_dir="",
        fxstack_data_source=str(tmp_path),
        fxstack_cache_dir=str(tmp_path / "cache"),
    )
    assert outcome.status != 0
    assert "Refused train-images-idx3-ubyte" in outcome.text
    assert sum(path.stat().st_size for path in tmp_path.glob("cache/**/*")) < 1 << 20
    assert node("cn1").run("ls /shared/other/*/releases/*").failed
