"""Which of fxstack's files a node is sent, and which a release holds."""

from __future__ import annotations

import ast
import random
import sys

import pytest

from fxstack._core import code
from tests.support import REPO, run, tool, write

FILES = sorted(code.PACKAGE.rglob("*.py"))
ON_BARE_NODES = ("_core", "_node", "_scheduler/batch", "_scheduler/batch_job")


def module_of(file):
    return ".".join(file.relative_to(code.PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = set(map(module_of, FILES))


def by_pythons_parser(text):
    names = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names & MODULES


def test_a_missing_file_is_an_error_and_never_drops_out_of_a_key():
    with pytest.raises(FileNotFoundError, match=r"has no _node/horovod\.py"):
        code.sources("_core/*.py", "_node/horovod.py")
    with pytest.raises(FileNotFoundError, match="absent"):
        code.with_imports(["fxstack._node.absent"])


def test_the_imports_of_every_file_are_found():
    for file in [*FILES, *REPO.glob("spack_repo/**/*.py")]:
        if code.HOROVOD_ADDITIONS not in str(file):
            assert set(code.imported_by(file.read_text())) == by_pythons_parser(file.read_text()), file


@pytest.mark.parametrize("seed", range(20))
def test_imports_are_found_however_they_are_laid_out(seed):
    chance = random.Random(seed)
    names = chance.sample(["boot", "code as own", "files", "Json", "prefix", "proxy as files_too"], 3)
    separator = chance.choice([", ", ",\n    ", ",  # a remark, mounts\n    "])
    listed = separator.join(names)
    line = f"from fxstack._core import {f'({listed},)' if separator != ', ' else listed}  # noqa, process"
    text = chance.choice(["{}\n", "def f():\n    {}\n"]).format(line)
    assert set(code.imported_by(text)) == by_pythons_parser(text)


def test_all_that_runs_on_a_bare_node_imports_under_python_3_6(tmp_path):
    python = tool("python3.6")
    if run(python, "-V").returncode:
        pytest.skip("needs a working python3.6")
    starts = tuple(f"fxstack.{part.replace('/', '.')}" for part in ON_BARE_NODES)
    program = f"import sys; sys.path.append({str(code.PACKAGE.parent)!r})\n"
    program += "".join(f"import {name}\n" for name in sorted(MODULES) if name.startswith(starts))
    done = run(python, "-I", "-S", "-B", write(tmp_path / "everything.py", program))
    assert done.returncode == 0, done.stderr


def test_a_release_has_no_code_of_the_controllers():
    folders = {name.split("/")[1] for name in code.of_release()}
    assert not folders & {"_deploy", "_bundle", "_fetch"}
    assert not [name for name in code.of_release() if code.HOROVOD_ADDITIONS in name]


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("--help", 0, "accept"),
        ("status --json", 1, "drift"),
        ("lock tf2.20", 2, "Use the controller's fxstack"),
    ],
)
def test_the_command_runs_from_a_releases_files_alone(tmp_path, words, status, said):
    release = tmp_path / "x86_64/releases/a"
    site = release / "lib/python3/site-packages"
    write(release / "manifest.json", '{"format": 1, "arch": "x86_64"}')
    for name, text in code.of_release().items():
        write(site / name, text)
    done = run(sys.executable, "-S", "-m", "fxstack", *words.split(), cwd=site)
    assert (done.returncode, said in done.stdout + done.stderr) == (status, True), done.stderr


def test_the_recipes_import_only_what_runs_on_a_bare_node():
    imported = {
        name for file in REPO.glob("spack_repo/**/*.py") for name in code.imported_by(file.read_text())
    }
    assert {".".join(name.split(".")[:2]) for name in imported} == {
        "fxstack",
        "fxstack._core",
        "fxstack._node",
    }
