import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "venv/tests"))
from horovod_checks import *  # noqa: F403


@pytest.fixture(scope="module")
def login(node):
    return node("cn2", user="bob")


@pytest.fixture(scope="module")
def release():
    return "/shared/fxstack/x86_64/current"
