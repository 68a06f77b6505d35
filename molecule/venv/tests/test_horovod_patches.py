"""Our patches, in the installed Horovod. None of this works in 0.28.1 as published."""

import json
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def seen(node):
    script = Path(__file__).with_name("exercise_horovod.py").read_text()
    output = node("cn2", user="bob").check_output("'/opt/fx stack'/*/releases/*/bin/python -c %s", script)
    return json.loads(output.splitlines()[-1])


def test_the_cpu_only_build_has_mpi_and_gloo(seen):
    assert seen["built"] == {"mpi": True, "gloo": True}


def test_callbacks_use_the_backend_of_tf_keras(seen):
    assert seen["backend"].startswith("tf_keras.")


def test_a_schedule_works_on_an_optimizer_with_constant_momentum(seen):
    assert seen["rate"] == 0.5 * 0.5**2  # halved after each of the first two epochs


def test_a_saved_model_resumes_plain_by_keras_and_distributed_by_horovod(seen):
    assert seen["loaded"] == [[3, False], [3, True]]


def test_cve_2024_10190_the_rendezvous_server_takes_only_plain_data(seen):
    assert seen["registered"] == [["cn2", 0, {"lo": [["127.0.0.1", 1234]]}, "key"]]
    assert not seen["pickle_ran"]


def test_cve_2022_0315_the_rank_file_is_private_and_written(seen):
    assert seen["rank_file"] == {"mode": 0o600, "ranks": 2}
