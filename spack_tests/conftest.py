import importlib.util
import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
pytest.register_assert_rewrite("harness")

from harness import Spack  # noqa: E402


@pytest.fixture(scope="module")
def spack(tmp_path_factory):
    if not os.environ.get("SPACK_ROOT"):
        pytest.skip("needs Spack: set SPACK_ROOT")
    if not importlib.util.find_spec("clingo"):
        pytest.skip("needs clingo: make setup")
    return Spack(tmp_path_factory.mktemp("spack"))
