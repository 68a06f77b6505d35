"""One story, in order, for the scenarios week and week_local. Release A is active when it starts."""

import json
import os
import re

import pytest

IS_SHARED = os.environ["MOLECULE_SCENARIO_NAME"] == "week"
PREFIX = "/shared/fxstack" if IS_SHARED else "/opt/fxstack"
PLATFORM = f"{PREFIX}/{os.uname().machine}"

# It trains, waits out the week, and trains on with code that it has not yet imported.
JOB = """
import os, time, numpy as np, tensorflow as tf, horovod.tensorflow.keras as hvd
os.environ["HOROVOD_CYCLE_TIME"] = "100"  # milliseconds; at 1, the wait would take half a core
hvd.init()
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile(optimizer=hvd.DistributedOptimizer(tf.keras.optimizers.SGD(0.2)), loss="mse")
first = [hvd.callbacks.BroadcastGlobalVariablesCallback(0)]
model.fit(np.zeros((32, 1)), np.full(32, 2.0 * hvd.rank()), verbose=0, callbacks=first)
print("waiting", flush=True)
while not os.path.exists("/shared/sunday"):
    time.sleep(1)
import tensorboard.program
model.fit(np.zeros((32, 1)), np.full(32, 2.0 * hvd.rank()), epochs=30, verbose=0)
print("bias %.1f" % model.get_weights()[1][0], "from", tensorboard.program.__file__)
"""


class Cluster:
    def __init__(self, controller, node):
        self.controller, self.node = controller, node
        self.hosts, self.options, self.variables, self.names = ["cn1", "cn2"], [], {}, {}

    def play(self, playbook, *options, **variables):
        playbook = f"playbooks/{playbook}.yml"
        return self.controller.play(playbook, *self.options, *options, **{**self.variables, **variables})

    def do(self, playbook, *options, **variables):
        return self.play(playbook, *options, **variables).require_success().text

    def active(self, *hosts):
        (name,) = {
            self.node(h).check_output(f"basename $(readlink {PLATFORM}/current)") for h in hosts or self.hosts
        }
        return name

    def installed(self):
        return set(self.node("cn1").check_output(f"ls {PLATFORM}/releases").split())

    def loaded(self, module):
        """Under both module systems."""
        script = f"module load {module}; basename $FXSTACK_RELEASE"
        (name,) = {
            self.node(host, user="bob").run("bash -lc %s", script).stdout.strip() for host in ("cn1", "cn2")
        }
        return name

    def verified(self, outcome):
        task = re.search(r"(?ms)Verify the imports.*?^TASK", outcome.output)
        return sorted(re.findall(r"(?m)^ok: \[(\w+)\]", task.group())) if task else []

    def wait_for(self, pattern):
        wait = f"until grep -q {pattern} /shared/job.log; do sleep .2; done"
        assert self.node("cn1").run("timeout 600 sh -c %s", wait).rc == 0, self.log()

    def log(self):
        return self.node("cn1").check_output("cat /shared/job.log")


@pytest.fixture(scope="module")
def cluster(controller, node):
    return Cluster(controller, node)


def test_on_the_first_day_a_job_starts_and_a_user_makes_a_venv(cluster, node):
    cluster.names["a"] = cluster.active()
    run = "module load fxstack && fxstack run --ranks-per-node 2 --oversubscribe -- python /shared/job.py"
    alice = node("cn1", user="alice")
    alice.check_output("printf %%s %s >/shared/job.py", JOB)
    alice.check_output("(bash -lc %s; echo status $?) </dev/null >/shared/job.log 2>&1 &", run)
    recipe = """module load fxstack && python -m venv --without-pip ~/mine &&
        echo "import site; site.addsitedir('$FXSTACK_RELEASE/lib/python3.11/site-packages')" \\
            > ~/mine/lib/python3.11/site-packages/release.pth && ~/mine/bin/python -m pip --version"""
    node("cn2", user="bob").check_output("bash -lc %s", recipe)
    cluster.wait_for("waiting")


def test_a_limited_run_switches_no_other_node(cluster, controller):
    cluster.variables["fxstack_stack"] = controller.variant("b")
    outcome = cluster.play("site", "--limit=cn1", *([] if IS_SHARED else ["--check"]))
    assert (outcome.status != 0, "is also used by cn2" in outcome.text) == (IS_SHARED, IS_SHARED), (
        outcome.text
    )
    assert cluster.installed() == {cluster.active()}


def test_a_release_is_installed_and_proven_but_not_activated(cluster):
    text = cluster.do("site", fxstack_activate=False)
    (b,) = cluster.installed() - {cluster.names["a"]}
    cluster.names["b"] = b
    assert "Left alone: cn3." in text
    assert "Trained: 2 ranks" in text and f"module load fxstack/{b}" in text
    assert cluster.active() == cluster.loaded("fxstack") == cluster.names["a"]
    assert (cluster.loaded(f"fxstack/{b}"), cluster.loaded("fxstack/b")) == (b, "")
    assert cluster.play("site", fxstack_activate=False).require_success().changed == 0


def test_a_release_that_fails_its_proof_never_goes_live(cluster, controller):
    outcome = cluster.play("site", fxstack_stack=controller.variant("bad"), fxstack_train_min_accuracy=0.999)
    (bad,) = cluster.installed() - set(cluster.names.values())
    assert outcome.status != 0
    assert f"{bad} failed its training proof, and was not activated" in outcome.text
    assert (cluster.active(), cluster.loaded(f"fxstack/{bad}")) == (cluster.names["a"], "")
    assert re.search(rf"{bad}: [\d.]+ GiB, failed to train", cluster.do("status"))
    cluster.names["bad"] = bad


def test_promotion_is_one_command(cluster):
    a, b = cluster.names["a"], cluster.names["b"]
    assert "Trained earlier" in cluster.do("promote")
    assert cluster.active() == cluster.loaded("fxstack") == cluster.loaded("fxstack/b") == b
    assert cluster.loaded("fxstack/tf2.20") == a


def test_a_node_that_returns_with_other_software_is_verified(cluster, controller, node):
    controller.stop("cn2")
    assert "cn2: unknown No answer" in cluster.play("status").text
    controller.boot("cn2")
    library = node("cn2").check_output("realpath /usr/lib/*/libstdc++.so.6")
    node("cn2").check_output(f"dnf -qy install sudo && mv {library} /root/aside")
    assert re.search(r"cn2: \S+ \S+ It has not been verified on this node", cluster.do("status"))
    outcome = cluster.play("site")
    node("cn2").check_output(f"mv /root/aside {library} && ldconfig")
    assert outcome.status != 0
    assert "is active, but does not work on this node" in outcome.text
    assert cluster.verified(cluster.play("site").require_success()) == ["cn2"]


def test_a_node_that_joins_is_verified_and_gets_its_keys(cluster, controller):
    place = {"ansible_port": controller.lab.port("cn3"), "lab_state": str(controller.lab.state)}
    inventory = controller.scratch / "joined.yml"
    inventory.write_text(json.dumps({"compute": {"hosts": {"cn3": place}}}))
    cluster.options.append(f"--inventory={inventory}")
    cluster.hosts.append("cn3")
    outcome = cluster.play("site").require_success()
    assert "cn3" in cluster.verified(outcome)
    assert "Trained: 3 ranks" in outcome.text
    assert cluster.active() == cluster.names["b"]


def test_the_site_adds_a_package(cluster, node):
    cluster.variables["fxstack_extra_packages"] = ["pandas"]
    text = cluster.do("site")
    assert "added pandas" in text and not re.search(r"changed \S+ from", text)
    cluster.names["c"] = cluster.active()
    node("cn3", user="bob").check_output(f"{PLATFORM}/current/bin/python -c 'import pandas'")


def test_two_rollbacks_pass_over_the_failed_release_and_then_history_ends(cluster):
    cluster.do("rollback")
    assert cluster.active() == cluster.names["b"]
    limit = [] if IS_SHARED else ["--limit=cn1,cn2"]
    if limit:  # cn3 never had A
        assert f"{cluster.names['a']} is not installed on cn3" in cluster.play("rollback").text
    cluster.do("rollback", *limit, fxstack_train=False)
    assert cluster.active("cn1", "cn2") == cluster.names["a"]
    assert "no earlier release" in cluster.play("rollback").text


def test_pruning_keeps_what_a_job_and_a_venv_hold_and_says_why(cluster):
    a, b, c = (cluster.names[name] for name in "abc")
    cluster.do("promote", fxstack_promote_to=b, fxstack_train=False)
    cluster.do("site", fxstack_train=False)
    text = cluster.do("prune", fxstack_prune_min_age_days=0)
    assert cluster.installed() == {a, b, c}
    assert f"Deleted {cluster.names['bad']}" in text
    assert f"Kept {a}: it is held by a job of alice on cn1; the venv /home/bob/mine of bob" in text


def test_the_job_of_the_first_day_trains_to_the_end(cluster, node):
    node("cn1").check_output("touch /shared/sunday")
    cluster.wait_for("^status")
    assert cluster.log().count(f"bias 1.0 from {PLATFORM}/releases/{cluster.names['a']}/") == 2
    assert cluster.log().endswith("status 0")


def test_a_pin_keeps_a_release_that_nothing_else_holds(cluster, node):
    a, note = cluster.names["a"], "Sato's paper, $(2027)"
    node("cn2").check_output("rm -r ~bob/mine")
    cluster.do("pin", "--limit=cn1", fxstack_pin_release=a, fxstack_pin_note=note)
    text = cluster.do("prune", fxstack_prune_min_age_days=0)
    assert re.search(rf"Kept {a}: it is held by a pin by \S+ \({re.escape(note)}\)", text), text
    status = node("cn1", user="bob").check_output(f"{PLATFORM}/current/bin/fxstack status")
    assert re.findall(r"UTC: \S+@\S+ (\D+) \S+ with fxstack", status) == [
        *("deployed", "promoted", "deployed", "rolled back to", "rolled back to", "promoted", "deployed")
    ]
    cluster.do("unpin", "--limit=cn1", fxstack_pin_release=a)
    assert f"Deleted {a}" in cluster.do("prune", fxstack_prune_min_age_days=0)
    assert cluster.loaded("fxstack/tf2.20") == ""


def test_retiring_a_node_takes_only_what_is_its_own(cluster, node):
    assert ("is also used by cn1, cn2" in cluster.do("remove", "--limit=cn3")) == IS_SHARED
    cluster.options.clear()
    cluster.hosts.remove("cn3")
    assert node("cn3").file(PREFIX).exists == IS_SHARED
    assert not node("cn3").file("/etc/modulefiles/fxstack").is_symlink
    assert node("cn3").run("grep -r fxstack ~alice/.ssh").rc == 1
    assert cluster.loaded("fxstack") == cluster.names["c"]


def test_a_manifest_that_was_cut_short_is_repaired(cluster, node):
    node("cn2").check_output(f"truncate -s 100 {PLATFORM}/current/manifest.json")
    assert "Trained: 2 ranks" in cluster.do("site")
    assert cluster.active() != cluster.names["c"]
    assert "No drift." in cluster.do("status")


def test_removal_waits_for_a_running_job(cluster, node):
    python = f"{PLATFORM}/current/bin/python"
    alice, name = node("cn2", user="alice"), cluster.active()
    alice.check_output(f"setsid -f {python} -c 'import time; time.sleep(3000)' </dev/null >/dev/null 2>&1")
    outcome = cluster.play("remove")
    assert (outcome.status != 0, cluster.installed()) == (True, {name})
    assert f"Kept {name}: it is held by a" in outcome.text
    alice.check_output("pkill -f 'time.slee[p]'")
    cluster.do("remove")
    assert not any(node(host).file(PREFIX).exists for host in cluster.hosts)
