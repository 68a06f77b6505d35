import json
import math
from pathlib import Path

import pytest

BIN = "/shared/fxstack/x86_64/current/bin"
SAMPLE = f"{BIN}/fxstack sample"
TWO_RANKS = f"{BIN}/fxstack run --ranks-per-node 2 -- {SAMPLE}"
SHAPES = {"opennmt": [[2, 101, 4001]], "bert-pretrain": [[2, 2], [2, 8, 28996]], "bert-finetune": [[2, 2]]}
PREDICT = """
import json, sys, tensorflow as tf
predict = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
specs = predict.structured_input_signature[1]
answers = predict(**{name: tf.ones([2, *spec.shape[1:]], spec.dtype) for name, spec in specs.items()})
print(json.dumps([answers[name].shape.as_list() for name in sorted(answers)]))
"""


@pytest.fixture(scope="module")
def alice(node):
    return node("cn1", user="alice")


def result_of(alice, command):
    output = alice.check_output(f"{command} --json")
    (line,) = [line for line in output.splitlines() if '"sample"' in line]
    return json.loads(line[line.index("{") :])


@pytest.mark.parametrize("name", SHAPES)
def test_small_learns_on_two_ranks(alice, name):
    result = result_of(alice, f"{TWO_RANKS} {name} --size small")
    run = result["runs"]["train"]
    assert (result["ranks"], run["data"]) == (2, "ding-de-en")
    assert run["last_loss"] < 0.85 * run["first_loss"]


@pytest.mark.parametrize("name", SHAPES)
def test_small_learns_on_one_rank_resumes_and_saves_its_model(alice, name):
    command = f"{SAMPLE} {name} --size small --output {alice.check_output('mktemp -d')}"
    run = result_of(alice, command)["runs"]["train"]
    assert run["last_loss"] < 0.85 * run["first_loss"]
    more = result_of(alice, f"{command} --steps {run['steps'] + 10}")["runs"]["train"]
    assert (more["resumed_from"], more["timed_steps"]) == (run["steps"], 8)
    assert more["last_loss"] < 0.85 * run["first_loss"]  # of the ten new steps alone
    assert json.loads(alice.check_output(f"{BIN}/python -c %s %s", PREDICT, more["model"])) == SHAPES[name]


def test_the_published_bert_fills_in_words_and_knows_what_follows(alice):
    script = (Path(__file__).parents[1] / "files/ask_bert.py").read_text()
    found = json.loads(alice.check_output(f"{BIN}/python -c %s", script))
    assert found["answers"] == [["capital", 0], ["door", 1]]
    assert (found["differing"], found["compared"] > 30000) == ([], True)


def two_steps(alice, name):
    result = result_of(alice, f"{SAMPLE} {name} --steps 2 --warmup-steps 1")
    assert result["runs"]["train"]["timed_steps"] == 1
    return result["runs"]["train"]


def test_the_vendors_transformer_takes_6144_tokens_in_a_step(alice):
    run = two_steps(alice, "opennmt")
    assert 4000 < run["target_words_per_second"] * run["seconds_per_step"] <= 6145
    assert run["max_source_words_per_second"] == pytest.approx(run["source_words_per_second"])
    assert run["first_loss"] == pytest.approx(math.log(18542), abs=0.3)  # a guess among the German words


@pytest.mark.parametrize(("name", "batch", "most"), [("bert-pretrain", 32, 6), ("bert-finetune", 4, 1)])
def test_the_vendors_bert_starts_from_the_published_weights(alice, name, batch, most):
    run = two_steps(alice, f"{name} --batch {batch}")  # as in the vendor's scripts for one rank
    assert run["first_weights"] == "published"
    assert run["examples_per_second"] * run["seconds_per_step"] == pytest.approx(batch)
    assert 0 < run["first_loss"] < most  # pre-training from random weights starts at 11
