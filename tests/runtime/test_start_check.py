"""Verification starts a release's programs and imports its packages."""

from __future__ import annotations

import os
import subprocess
import venv
from pathlib import Path

import pytest

from fxstack._core import code as own_code
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._node.release import jobs
from fxstack._stacks import stacks
from tests.support import edit, script, write

NOTHING = {"programs": [], "skip_imports": []}


@pytest.fixture
def site(tmp_path: Path) -> Path:
    """The packages of a release in tmp_path."""
    venv.create(tmp_path, symlinks=True)
    folder = next(tmp_path.glob("lib/python*/site-packages"))
    for name, text in own_code.of_release().items():
        write(folder / name, text)
    write(folder / "tensorflow/__init__.py")
    return folder


def test_every_program_and_package_that_fails_is_named(tmp_path: Path, site: Path) -> None:
    write(site / "board/__init__.py", "import pkg_resources")
    write(site / "quits.py", "raise SystemExit(0)")
    write(site / "after.py", "import sys; assert 'tensorflow' not in sys.modules, 'no room'")
    write(site / "first.py")
    write(site / "second.py", "import sys; assert 'first' not in sys.modules")
    script(tmp_path / "bin/good", 'test "$1" = --version')
    script(tmp_path / "bin/bad", "echo noise; echo last words; exit 3")
    with pytest.raises(FxstackError) as caught:
        jobs.require_starting(tmp_path, {**NOTHING, "programs": ["good --version", "bad", "absent"]}, 60)
    bad, absent, *imports, _ = str(caught.value).splitlines()
    assert bad == "`bad` ends with status 3: last words"
    assert absent.startswith("`absent` ends with status 127")
    assert imports == [
        "`import after` fails with AssertionError: no room",
        "`import board` fails with ModuleNotFoundError: No module named 'pkg_resources'",
        "`import quits` fails with SystemExit: 0",
    ]


def test_a_package_that_crashes_python_is_named_and_can_be_skipped(tmp_path: Path, site: Path) -> None:
    write(site / "crash.py", "import os; os._exit(0)")
    with pytest.raises(FxstackError, match=r"(?s)ended early.*Importing crash\n"):
        jobs.require_starting(tmp_path, NOTHING, 60)
    jobs.require_starting(tmp_path, {**NOTHING, "skip_imports": ["crash"]}, 60)


@pytest.mark.parametrize("name", ["tf2.20", "tf2.2"])
def test_the_shipped_stacks_start_the_programs_that_users_are_told_to_run(name: str) -> None:
    programs = {command.split()[0] for command in stacks.find(name).verify["programs"]}
    assert programs >= {"horovodrun", "pip", "tensorboard"}


def test_a_stack_without_the_section_is_not_checked(stack_folder: Path) -> None:
    file = stack_folder / "stack.yml"
    before, _, rest = file.read_text().partition("verify:\n")
    file.write_text(before + rest.partition("\n\n")[2])
    assert stacks.find(str(stack_folder)).verify is None


def test_a_program_outside_the_release_is_refused(stack_folder: Path) -> None:
    edit(stack_folder / "stack.yml", "- pip --version", "- /bin/pip")
    with pytest.raises(BadInputError, match="a program of the release"):
        stacks.find(str(stack_folder))


@pytest.mark.parametrize(("machine", "loaded"), [("aarch64", "True"), ("x86_64", "False")])
def test_on_aarch64_scikit_learns_openmp_is_loaded_before_tensorflow(
    tmp_path: Path, site: Path, machine: str, loaded: str
) -> None:
    found = subprocess.getoutput("gcc -print-file-name=libgomp.so.1")
    if not os.path.isabs(found) or not os.path.exists(found):
        pytest.skip("needs gcc and its libgomp")
    write(site / "scikit_learn.libs/libgomp-0a1b.so.1").write_bytes(Path(found).read_bytes())
    write(site / "tensorflow/__init__.py", "print('libgomp-0a1b' in open('/proc/self/maps').read())")
    code = (
        "import os, types, fxstack._runtime.startup; fxstack._runtime.startup.prepare({}); "
        "cores = os.sched_getaffinity(0); "
        f"os.uname = lambda: types.SimpleNamespace(machine={machine!r}); "
        "import tensorflow; print(os.sched_getaffinity(0) == cores)"
    )
    printed = subprocess.check_output([tmp_path / "bin/python", "-c", code], env={"OMP_PROC_BIND": "true"})
    assert printed.decode().split() == [loaded, "True"]
