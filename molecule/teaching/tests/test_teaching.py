import json
import shlex
from pathlib import Path

import pytest

BIN = "/shared/fxstack/x86_64/current/bin"
SAMPLE = f"{BIN}/fxstack sample"
TWO_RANKS = f"{BIN}/fxstack run --ranks-per-node 2 -- {SAMPLE}"
TWO_WORKERS = (
    f"{BIN}/python -c {shlex.quote((Path(__file__).parents[1] / 'files/two_workers.py').read_text())}"
)
COMPARE = """
import sys, numpy as np
one, other = (np.load(path) for path in sys.argv[1:])
print(max(np.abs(one[name] - other[name]).max() for name in one.files if name != "record"))
"""


@pytest.fixture(scope="module")
def alice(node):
    return node("cn1", user="alice")


@pytest.fixture(scope="module")
def folder(alice):
    return alice.check_output("mktemp -d")


def result_of(alice, command):
    output = alice.check_output(f"{command} --json")
    (line,) = [line for line in output.splitlines() if '"sample"' in line]
    return json.loads(line[line.index("{") :])


def largest_difference(alice, one, other):
    return float(alice.check_output(f"{BIN}/python -c %s {one} {other}", COMPARE))


def test_two_ranks_with_batch_b_end_as_one_rank_with_batch_2b(alice, folder):
    arguments = f"mnist-allreduce --dataset mnist --output {folder}"
    two = result_of(alice, f"{TWO_RANKS} {arguments}/two")
    one = result_of(alice, f"{SAMPLE} {arguments}/one --batch 200")
    assert (two["ranks"], two["parameters"]["batch"], one["ranks"]) == (2, 100, 1)
    assert two["runs"]["train"]["test_accuracy"] > 0.9
    last = "train/checkpoint-00001000.npz"
    assert largest_difference(alice, f"{folder}/one/{last}", f"{folder}/two/{last}") < 1e-4


def test_two_ranks_of_two_replicas_compute_what_one_plain_rank_does(alice, folder):
    arguments = "mnist-mirrored --size small --dropout 0"
    two = result_of(alice, f"{TWO_RANKS} {arguments} --output {folder}/mirrored")["runs"]
    one = result_of(alice, f"{SAMPLE} {arguments} --batch 50")["runs"]["plain"]
    for run in two.values():
        assert run["first_loss"] == pytest.approx(one["first_loss"], rel=1e-4)
        assert run["last_loss"] == pytest.approx(one["last_loss"], rel=0.02)
        assert run["last_loss"] < run["first_loss"] / 2
    again = result_of(alice, f"{TWO_RANKS} {arguments} --output {folder}/mirrored")["runs"]
    for name, run in again.items():
        assert (run["resumed_from"], run["timed_steps"]) == (100, 0)
        assert run["weights_sha256"] == two[name]["weights_sha256"]


@pytest.fixture(scope="module")
def one_worker(alice):
    return result_of(alice, f"{SAMPLE} mnist-multiworker --size small --batch 128")["runs"]["train"]


@pytest.mark.parametrize("sharding", ["on", "off"])
def test_workers_go_on_after_one_is_killed_and_end_as_one_worker_would(alice, folder, one_worker, sharding):
    output = f"{folder}/workers-{sharding}"
    command = f"{SAMPLE} mnist-multiworker --size small --auto-shard {sharding} --output {output}"
    killed = alice.run(
        f"{TWO_WORKERS} {output}/train/checkpoint-00000010.npz {command} --checkpoint-every 10"
    )
    assert ", -9]" in killed.stderr
    assert not alice.file(f"{output}/result.json").exists

    result = result_of(alice, f"{TWO_WORKERS} /nothing {command}")
    run = result["runs"]["train"]
    assert (result["ranks"], result["backend"], run["steps"]) == (2, "grpc", 60)
    assert 10 <= run["resumed_from"] < 60
    # So the workers' shares made up each batch, and Adam's state and the place in the data came back.
    assert run["first_loss"] == pytest.approx(one_worker["first_loss"], rel=1e-4)
    assert run["last_loss"] == pytest.approx(one_worker["last_loss"], rel=2e-3)
    assert run["last_loss"] < run["first_loss"] / 2


def test_both_ways_reach_098_on_mnist(alice):
    threads = "TF_NUM_INTRAOP_THREADS=1 TF_NUM_INTEROP_THREADS=1"  # the steps are too small to share out
    runs = result_of(alice, f"{threads} {SAMPLE} mnist-mirrored --dataset mnist")["runs"]
    assert {name: run["replicas"] for name, run in runs.items()} == {"plain": 1, "mirrored": 2}
    for run in runs.values():
        assert run["steps"] == 24000
        assert run["train_accuracy"] >= 0.98
        assert run["test_accuracy"] >= 0.97
