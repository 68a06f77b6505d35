"""What Horovod's two build systems are given, by the wheel provider and by the recipe."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

import pytest

from fxstack._node.build import horovod
from spack_repo.fxstack.logic import horovod as recipe
from tests.support import output, write

COMPILER = {"cc": "/bin/cc", "cxx": "/bin/c++"}
MPI = {"include_dirs": ["/a b/it's %s $HOME"], "library_dirs": ["/a b/lib64"], "libraries": ["mpi", "tofu"]}


def source(folder: Path, cmake: bool) -> Path:
    for tree in ("cmake/Modules", "third_party/gloo/cmake/Modules"):
        (folder / tree).mkdir(parents=True)
    write(folder / ("CMakeLists.txt" if cmake else "setup.py"))
    return folder


def test_setup_py_gets_odd_mpi_folders_whole() -> None:
    command = horovod.distutils_environment(MPI, [])["HOROVOD_MPICXX_SHOW"]
    shown = shlex.split(output(*shlex.split(command)))  # as setup.py reads it
    assert shown[1:] == ["-I/a b/it's %s $HOME", "-L/a b/lib64", "-lmpi", "-ltofu"]


def test_a_cmake_horovod_gets_exactly_the_wheel_providers_settings(tmp_path: Path) -> None:
    variables = recipe.prepare(source(tmp_path, cmake=True), tmp_path, COMPILER, MPI, 3, gloo=True)
    assert variables == horovod.build_environment(tmp_path, COMPILER, MPI, 3)
    assert (tmp_path / "cmake/Modules/FindMPI.cmake").read_text() == horovod.find_mpi(MPI)
    assert Path(variables["CMAKE_TOOLCHAIN_FILE"]).is_file()


@pytest.mark.parametrize(("gloo", "switch"), [(True, "HOROVOD_WITH_GLOO"), (False, "HOROVOD_WITHOUT_GLOO")])
def test_an_older_one_gets_its_flags_where_distutils_sees_them(
    tmp_path: Path, gloo: bool, switch: str
) -> None:
    variables = recipe.prepare(source(tmp_path, cmake=False), tmp_path, COMPILER, MPI, 1, gloo)
    assert variables["HOROVOD_BUILD_ARCH_FLAGS"] == variables["CXXFLAGS"] + " -g0"
    assert [name for name in variables if name.endswith("_GLOO")] == [switch]
    assert list(tmp_path.rglob("FindMPI.cmake")) == [
        tmp_path / "third_party/gloo/cmake/Modules/FindMPI.cmake"
    ]


def test_without_mpi_none_is_named(tmp_path: Path) -> None:
    variables = recipe.prepare(source(tmp_path, cmake=False), tmp_path, COMPILER, None, 1, gloo=True)
    assert [name for name in variables if "MPI" in name] == ["HOROVOD_WITHOUT_MPI"]
    assert not list(tmp_path.rglob("FindMPI.cmake"))


def test_both_providers_add_the_same_package_to_horovod(tmp_path: Path) -> None:
    recipe.prepare(source(tmp_path, cmake=True), tmp_path, COMPILER, None, 1, gloo=True)
    package = tmp_path / "horovod/_fxstack"
    added = {str(file.relative_to(package)): file.read_text() for file in package.rglob("*.*")}
    assert added == horovod.additions()
    assert {"__init__.py", "hooks.py", "job_key.py", "keras3/hooks.py", "wait_record.h"} <= set(added)
    assert not [name for name, text in added.items() if re.search(r"(?m)^\s*(from|import) fxstack", text)]
