import json

import pytest

BIN = "/shared/fxstack/*/current/bin"
SMALL = "--size small --data /shared/alice/share/fxstack/data/fashion-mnist --json"
INSPECT = """
import json, sys
import numpy as np, tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
one, two = (tf.saved_model.load(f"{folder}/train/model") for folder in sys.argv[1:])
events = EventAccumulator(f"{sys.argv[2]}/train", {"tensors": 0}).Reload()
print(json.dumps({
    "difference": max(float(np.abs(a - b).max()) for a, b in zip(one.weights, two.weights)),
    "answers": list(two.predict(np.zeros((3, 28, 28), np.uint8)).shape),
    "logged": [event.step for event in events.Tensors("loss")],
}))
"""


@pytest.fixture(scope="module")
def alice(node):
    return node("cn1", user="alice")


def train(alice, arguments, ranks=1):
    launcher = f"{BIN}/fxstack run --ranks-per-node {ranks} -- " if ranks > 1 else ""
    output = alice.check_output(f"cd / && {launcher}{BIN}/fxstack sample {arguments} {SMALL}")
    (line,) = [line for line in output.splitlines() if '"sample"' in line]
    result = json.loads(line[line.index("{") :])
    assert result["hosts"] == ["cn1"] * ranks
    for run in result["runs"].values():
        assert run["last_loss"] < 0.7 * run["first_loss"]
    return result["runs"]


def test_two_ranks_that_stop_and_go_on_end_as_one_rank_with_twice_the_batch(alice):
    folder = alice.check_output("mktemp -d")
    sample = "mnist-allreduce --rate 0.1"  # at 0.5, Fashion-MNIST magnifies rounding errors
    train(alice, f"{sample} --output {folder}/one --batch 200")
    train(alice, f"{sample} --output {folder}/two --steps 60", ranks=2)
    run = train(alice, f"{sample} --output {folder}/two", ranks=2)["train"]
    assert (run["resumed_from"], run["steps"], run["timed_steps"]) == (60, 100, 30)
    found = json.loads(alice.check_output(f"{BIN}/python -c %s {folder}/one {folder}/two", INSPECT))
    assert found["difference"] < 1e-5
    assert (found["answers"], found["logged"]) == ([3, 10], list(range(1, 101)))


def test_two_replicas_compute_what_one_does(alice):
    runs = train(alice, "mnist-mirrored --dropout 0")
    assert (runs["plain"]["replicas"], runs["mirrored"]["replicas"]) == (1, 2)
    assert runs["mirrored"]["first_loss"] == pytest.approx(runs["plain"]["first_loss"], rel=1e-4)


def test_one_worker_needs_no_tf_config_and_a_poor_result_fails(alice):
    done = alice.run(f"cd / && {BIN}/fxstack sample mnist-multiworker {SMALL} --min-accuracy 0.99")
    run = json.loads(done.stdout)["runs"]["train"]
    assert (done.rc, run["model"]) == (1, None)
    assert run["last_loss"] < 0.7 * run["first_loss"]
    assert "train: step 60/60" in done.stderr
    assert "below 0.99" in done.stderr


def test_a_loss_that_overflows_stops_the_job(alice):
    done = alice.run(f"{BIN}/fxstack sample mnist-allreduce {SMALL} --rate 1e38")
    assert (done.rc, done.stdout) == (1, "")
    assert "Lower --rate" in done.stderr
