"""A job fails by itself if its ranks end with different weights, so each run on two ranks checks that."""

import json

import pytest

BIN = "/shared/fxstack/x86_64/current/bin"
INSPECT = """
import json, os, sys
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
os.chdir(sys.argv[1])
model = tf.saved_model.load("train/model")
steps = [event.step for event in EventAccumulator("train").Reload().Scalars("loss")]
print(json.dumps([list(model.signatures), steps]))
"""


@pytest.fixture(scope="module")
def alice(node):
    return node("cn1", user="alice")


@pytest.fixture
def output(alice):
    """On cn1 alone, and with what TensorFlow would take for a pattern."""
    return alice.check_output("mktemp -d") + "/run[1]"


def train(alice, arguments, ranks=1):
    launcher = f"{BIN}/fxstack run --hosts cn1,cn2 --ranks-per-node 1 --cores-per-rank 1 -- " * (ranks > 1)
    text = alice.check_output(f"cd / && {launcher}{BIN}/fxstack sample {arguments} --size small --json")
    (line,) = [line for line in text.splitlines() if '"sample"' in line]
    result = json.loads(line[line.index("{") :])
    run = result["runs"]["train"]
    assert (result["tensorflow"], len(result["hosts"])) == ("2.2.0", ranks)
    assert run["examples_per_second"] > 0
    assert run["timed_steps"] == run["steps"] - run["resumed_from"] - 2
    return result["runs"]


def falls(run):
    return run["last_loss"] < 0.9 * run["first_loss"]


@pytest.mark.parametrize("sample", ["opennmt --steps 20", "bert-pretrain --steps 30", "bert-finetune"])
def test_one_rank_learns_from_real_text(alice, sample):
    run = train(alice, sample)["train"]
    assert falls(run)
    assert (run["data"], run["model"]) == ("ding-de-en", None)


def test_two_ranks_translate(alice):
    run = train(alice, "opennmt --steps 20", ranks=2)["train"]
    assert falls(run)
    assert run["max_source_words_per_second"] >= run["source_words_per_second"] > run["examples_per_second"]


def test_two_ranks_fine_tune(alice):
    run = train(alice, "bert-finetune", ranks=2)["train"]
    assert falls(run)
    assert 0.3 < run["test_accuracy"] <= 1


def test_two_ranks_pass_over_a_damaged_checkpoint_and_save_a_model(alice, output):
    sample = f"bert-pretrain --output '{output}' --checkpoint-every 15"
    train(alice, f"{sample} --steps 20", ranks=2)
    alice.check_output(f"truncate --size 1000 '{output}'/train/upstream/ckpt-20.data-*")
    run = train(alice, f"{sample} --steps 30", ranks=2)["train"]
    assert falls(run)
    assert (run["resumed_from"], run["model"]) == (15, f"{output}/train/model")
    signatures, steps = json.loads(alice.check_output(f"{BIN}/python -c %s '{output}'", INSPECT))
    assert (signatures, set(steps)) == (["serving_default"], set(range(1, 31)))
    refused = alice.run(f"{BIN}/fxstack sample {sample} --size small")
    assert refused.rc == 2
    assert "made with ranks 2, not 1" in refused.stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_resnet_trains_and_evaluates(alice, ranks):
    runs = train(alice, "resnet50 --steps 14 --infer-steps 4 --batch 4 --image-size 32", ranks)
    assert falls(runs["train"])
    assert runs["infer"]["timed_steps"] == 2


def test_mask_rcnn_says_which_release_has_its_code(alice):
    refused = alice.run(f"{BIN}/fxstack sample maskrcnn")
    assert refused.rc == 2
    assert "`fxstack_provider: spack`" in refused.stderr
