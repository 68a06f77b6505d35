import pytest
from horovod_checks import *  # noqa: F403


@pytest.fixture(scope="module")
def login(node):
    return node("cn2", user="bob")


@pytest.fixture(scope="module")
def release():
    return "'/opt/fx stack'/*/releases/*"


def test_tensorboard_starts(login, release):
    assert login.check_output(f"{release}/bin/tensorboard --version") == "2.20.0"
