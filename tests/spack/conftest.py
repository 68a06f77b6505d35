import importlib.util
import os

import pytest

pytest.register_assert_rewrite("tests.spack.harness")

from tests.spack.harness import Spack  # noqa: E402


@pytest.fixture(scope="module")
def spack(tmp_path_factory):
    if not os.environ.get("SPACK_ROOT"):
        pytest.skip("needs Spack: set SPACK_ROOT")
    if not importlib.util.find_spec("clingo"):
        pytest.skip("needs clingo: make setup")
    return Spack(tmp_path_factory.mktemp("spack"))


@pytest.fixture(scope="module", autouse=True)
def _isolation():
    """In place of the one in ../conftest.py: these tests use the package registries and the user's caches."""
