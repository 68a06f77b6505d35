"""Which modules of a release are compiled, and which failures count."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import pytest

from fxstack._core.errors import FxstackError
from fxstack._core.process import Log
from fxstack._node.release import bytecode
from tests.support import write


@pytest.fixture
def lib(tmp_path: Path) -> Path:
    return tmp_path / "it's 富岳"


def compiling(lib: Path):
    folders, log = [lib, lib.parent / "absent"], Log(lib.parent / "log", "Installing")
    return bytecode.compiling(Path(sys.prefix), folders, lib.parent, log)


def compiled(lib: Path) -> list[str]:
    return sorted(file.name.partition(".")[0] for file in lib.rglob("*.pyc"))


@pytest.mark.parametrize("cores", [1, 2, 48])
def test_all_but_tests_and_what_is_not_python_3_is_compiled(lib: Path, cores: int, monkeypatch) -> None:
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
    for name in (
        "top",
        "tf/test/api",
        "tf/test_util",
        "tf/two\nlines",
        "tf/ops_test",
        "numpy/tests/deep/one",
    ):
        write(lib / f"{name}.py")
    write(lib / "old.py", "print 'hello'")
    with compiling(lib) as compile_new:
        compile_new()
    assert compiled(lib) == ["api", "test_util", "top", "two\nlines"]


def test_a_second_call_takes_only_the_new_modules(lib: Path) -> None:
    write(lib / "first.py", "print 'logged at each attempt'")
    with compiling(lib) as compile_new:
        compile_new()
        write(lib / "second.py")
        compile_new()
        compile_new()
    assert compiled(lib) == ["second"]
    assert (lib.parent / "log").read_text().count("SyntaxError") == 1


def test_bytecode_that_cannot_be_written_fails_the_install(lib: Path) -> None:
    write(lib / "module.py")
    write(lib / "__pycache__", "a file is in the way")
    with pytest.raises(FxstackError, match=r"(?s)Installing failed.*__pycache__"), compiling(
        lib
    ) as compile_new:
        compile_new()
