import pytest
from horovod_checks import *  # noqa: F403
from horovod_checks import failures, two_ranks


@pytest.fixture(scope="module")
def login(node):
    return node("cn2", user="bob")


@pytest.fixture(scope="module")
def release():
    return "'/opt/fx stack'/*/releases/*"


def test_tensorboard_starts(login, release):
    assert login.check_output(f"{release}/bin/tensorboard --version") == "2.20.0"


def test_keras_3_trains_and_resumes_as_one_process_does(login, release):
    """The scenario `research` has the rest."""
    assert not failures(two_ranks(login, release, "--keras3 adamw-fit adamw-keras- in_a_graph-horovods"))
