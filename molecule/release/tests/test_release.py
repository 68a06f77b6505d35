"""One story, in order: A is active; deploy B; roll back; repair; prune; remove."""

import pytest

PLATFORM = "/home/alice/$(uname -m)"

# Starts by way of `current`, and imports TensorFlow only once that has moved.
JOB = """
import os, time
open("/shared/started-%d" % os.getpid(), "w")
while not os.path.exists("/shared/go"):
    time.sleep(0.2)
import horovod.tensorflow.keras as hvd
hvd.init()
print("sum", hvd.allreduce(1, op=hvd.Sum, average=None).numpy(), "from", hvd.__file__)
"""


@pytest.fixture
def active(node):
    return lambda: node("cn1").check_output(f"basename $(readlink {PLATFORM}/current)")


@pytest.fixture
def installed(node):
    return lambda: sorted(
        name.partition("-")[0] for name in node("cn1").check_output(f"ls {PLATFORM}/releases").split()
    )


def test_a_is_active_and_there_is_nothing_to_go_back_to(controller, active):
    assert active().startswith("tf2.20-")
    outcome = controller.play("playbooks/rollback.yml")
    assert outcome.status != 0
    assert "no earlier release" in outcome.text


def test_a_release_that_fails_verification_leaves_current_alone(controller, active):
    before = active()
    broken = controller.stack("broken", ('TF_USE_LEGACY_KERAS: "1"', "KERAS_BACKEND: absent"))
    outcome = controller.play("playbooks/deploy.yml", fxstack_stack=broken)
    assert outcome.status != 0
    assert "failed verification and was not activated" in outcome.text
    assert active() == before


def test_after_a_rollback_a_trains_again_and_a_job_on_b_goes_on(controller, node, active):
    a = active()
    stack = controller.variant("b")
    controller.play("playbooks/deploy.yml", fxstack_stack=stack, fxstack_train=False).require_success()
    b = active()
    assert b.startswith("b-")

    alice = node("cn1", user="alice")
    run = f"{PLATFORM}/current/bin/fxstack run --ranks-per-node 2 -- {PLATFORM}/current/bin/python -c %s"
    alice.check_output(f"({run}; echo status $?) </dev/null >/shared/job.log 2>&1 &", JOB)
    alice.check_output("timeout 120 sh -c 'until [ $(ls /shared | grep -c started) = 2 ]; do sleep .2; done'")

    outcome = controller.play("playbooks/rollback.yml").require_success()
    assert active() == a
    assert f"Active: {a}" in outcome.text
    assert "Trained: 2 ranks" in outcome.text

    alice.check_output(
        "touch /shared/go; timeout 300 sh -c 'until grep -q ^status /shared/job.log; do sleep .2; done'"
    )
    log = alice.check_output("cat /shared/job.log")
    assert log.count(f"sum 2 from /home/alice/{alice.check_output('uname -m')}/releases/{b}/") == 2
    assert log.endswith("status 0")


def test_a_damaged_file_is_named_by_doctor_and_a_full_run_replaces_the_release(controller, node, active):
    before, file = active(), "lib/python3.11/site-packages/tensorflow/python/ops/nn.py"
    node("cn1").check_output(f"printf ' ' | dd of={PLATFORM}/current/{file} conv=notrunc")
    doctor = node("cn1", user="alice").run(f"{PLATFORM}/current/bin/fxstack doctor")
    assert (doctor.rc, file in doctor.stdout) == (1, True)
    full = {"fxstack_verify": "full", "fxstack_train": False}
    assert f"Damaged: {file}" in controller.play("playbooks/status.yml", **full).require_success().text
    assert file in controller.play("site.yml", **full).require_success().text
    assert active() != before
    assert controller.play("site.yml", **full).require_success().changed == 0
    assert "No drift." in controller.play("playbooks/status.yml", **full).require_success().text


def test_pruning_keeps_young_releases_the_active_one_and_the_users_own(controller, installed):
    assert controller.play("playbooks/prune.yml").require_success().changed == 0
    assert installed() == ["b", "broken", "own", "tf2.20", "tf2.20"]
    outcome = controller.play("playbooks/prune.yml", fxstack_prune_min_age_days=0).require_success()
    assert installed() == ["own", "tf2.20", "tf2.20"]
    assert ": it is active" in outcome.text and ": a rollback goes to it" in outcome.text


def test_remove_leaves_the_home_as_it_was(controller, host, active):
    assert controller.play("playbooks/remove.yml", "--check").require_success().changed == 1
    assert active()
    controller.play("playbooks/remove.yml").require_success()
    after = host.check_output("find ~alice -name .keras -prune -o -print | sort")  # the jobs made .keras
    assert after == host.check_output("cat /root/home-before")
    assert not host.file("/etc/modulefiles/fxstack").is_symlink
    assert controller.play("playbooks/remove.yml").require_success().changed == 0
