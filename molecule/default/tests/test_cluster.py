"""What site.yml leaves for an ordinary user."""

import json

import pytest

CURRENT = "/shared/fxstack/$(uname -m)/current"
USE = f". {CURRENT}/bin/activate && "

# As Horovod's users write it, with nothing for Keras 3.
KERAS_SCRIPT = """
import numpy as np, tensorflow as tf, horovod.tensorflow.keras as hvd
hvd.init()
x = np.random.default_rng(hvd.rank()).normal(size=(256, 4))
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile(optimizer=hvd.DistributedOptimizer(tf.keras.optimizers.SGD(0.1, momentum=0.5)), loss="mse")
model.fit(x, np.full(256, 2.0 * hvd.rank()), epochs=12, batch_size=64, verbose=0, callbacks=[
    hvd.callbacks.BroadcastGlobalVariablesCallback(0),
    hvd.callbacks.MetricAverageCallback(),
    hvd.callbacks.LearningRateWarmupCallback(0.1, warmup_epochs=2, steps_per_epoch=4),
])
print("bias %.1f" % model.get_weights()[1][0], "from", tf.__file__)
"""


@pytest.fixture
def alice(node):
    return node("cn1", user="alice")


def test_one_rank_on_each_compute_node_trained(node):
    history = json.loads(node("login").check_output("cat /shared/fxstack/.fxstack/history-*.json"))
    result = history["training"]["result"]
    assert (result["hosts"], result["backend"], result["test_images"]) == (["cn1", "cn2"], "mpi", 10000)
    assert result["test_accuracy"] >= 0.85


def test_an_ordinary_keras_script_averages_across_nodes_from_staged_copies(alice):
    output = alice.check_output(USE + "fxstack run --stage --hosts cn[1-2] -- python -c %s", KERAS_SCRIPT)
    assert output.count("from /var/tmp/fxstack-stage-") == 2
    assert output.count("bias 1.0") == 2  # alone, the ranks would learn 0 and 2


def test_arguments_reach_every_node_unchanged_and_the_proxy_does_not(alice):
    show = "import os, sys; print(os.uname().nodename, sys.argv[1:], os.environ.get('https_proxy'))"
    odd = ["a b", "it's", '"$HOME"', "*"]
    run = "https_proxy=http://127.0.0.1:1 fxstack run --hosts cn1,cn2 -- python -c %s %s %s %s %s"
    lines = alice.check_output(USE + run, show, *odd).splitlines()
    assert sorted(lines) == [f"cn1 {odd} None", f"cn2 {odd} None"]


def test_a_bare_node_has_got_a_module_system(node):
    assert "/releases/tf2.20-" in node("cn2", user="bob").check_output(
        "bash -lc 'module load fxstack; which python'"
    )


def test_a_failed_job_exits_with_1(alice):
    assert alice.run(USE + "fxstack run -- python -c 'raise SystemExit(7)'").rc == 1


def test_doctor_finds_nothing_wrong_for_another_user(node):
    report = json.loads(node("cn2", user="bob").check_output(CURRENT + "/bin/fxstack doctor --json"))
    assert report["ok"]
    assert report["release"].startswith("tf2.20-")


def test_status_asks_each_node_and_names_one_that_does_not_answer(alice):
    assert alice.check_output(USE + "fxstack status --hosts cn[1-2]").endswith("No drift.")
    nodes = json.loads(alice.run(USE + "fxstack status --json --hosts cn2,127.0.0.2").stdout)["nodes"]
    assert [(node["active"] or "")[:7] for node in nodes] == ["tf2.20-", ""]
    assert nodes[1]["drift"][0].startswith("No answer")


def test_others_than_root_can_only_leave_a_hold_in_the_prefix(node):
    open_to_them = r"find /shared/fxstack ! -type l \( -perm /022 -o ! -user root \) -printf '%m %P'"
    assert node("login").check_output(open_to_them) == "1777 .fxstack/holds"


def test_a_user_adds_packages_in_a_venv_on_top(alice):
    alice.check_output(
        USE + "python -m venv --without-pip ~/mine && "
        "echo \"import site; site.addsitedir('$FXSTACK_RELEASE/lib/python3.11/site-packages')\" "
        "> ~/mine/lib/python3.11/site-packages/release.pth"
    )
    assert "/home/alice/mine" in alice.check_output("~/mine/bin/python -m pip debug 2>/dev/null")
    show = "import os, numpy; print(os.environ['TF_USE_LEGACY_KERAS'])"
    assert alice.check_output(USE + "fxstack run -- ~/mine/bin/python -c %s", show) == "1"
    assert "held by the venv /home/alice/mine of alice" in alice.check_output(USE + "fxstack status")
    assert "job" not in alice.check_output(USE + "fxstack status")


def test_a_second_run_writes_nothing_and_sums_up(controller, node):
    node("login").check_output("touch /shared/before")
    outcome = controller.converge().require_success()
    assert outcome.changed == 0
    assert outcome.tasks <= 20
    assert outcome.output.count("Validating arguments") == 1
    assert node("login").check_output("find /shared/fxstack -newer /shared/before") == ""
    assert "Active: tf2.20-" in outcome.text
    assert "Trained earlier: 2 ranks over mpi on cn1, cn2" in outcome.text
    assert "Transport: TCP on eth0" in outcome.text
    assert "fxstack run --hosts cn1,cn2" in outcome.text


def test_a_tag_runs_its_role_alone_and_diff_shows_the_file(controller, node):
    modulefile = "/shared/fxstack/share/fxstack/modulefile"
    node("login").check_output(f"echo '# an edit' >> {modulefile}")
    for options in (["--check"], []):
        assert "# an edit" in node("login").file(modulefile).content_string
        outcome = controller.converge("--tags=fxstack_modulefile", "--diff", *options).require_success()
        assert outcome.roles == {"survey", "modulefile"}
        assert f"--- before: {modulefile}" in outcome.output
        assert "\n-# an edit\n" in outcome.output
    assert "# an edit" not in node("login").file(modulefile).content_string
