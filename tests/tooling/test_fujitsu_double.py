"""The double of Fujitsu's compiler folder, on which the %fj recipes are tested."""

import importlib.util
import os
import subprocess
from pathlib import Path

import pytest

from fxstack._node.facts import toolchain
from fxstack._node.spack import spack_site

pytestmark = pytest.mark.slow

_FILE = Path(__file__).resolve().parents[2] / "tests/spack/doubles/fujitsu.py"
_SPEC = importlib.util.spec_from_file_location("fujitsu_double", _FILE)
fujitsu = importlib.util.module_from_spec(_SPEC)
_SPEC.loader.exec_module(fujitsu)

DOT = """#include <cblas.h>
#include <stdio.h>
int main(void) { double x[] = {1, 2, 3}; printf("%g", cblas_ddot(3, x, 1, x, 1)); }
"""
RANKS = """#include <mpi.h>
#include <stdio.h>
int main(void) {
    int one = 1, sum;
    MPI_Init(0, 0);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d ", sum);
    return MPI_Finalize();
}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    if fujitsu.lacking():
        pytest.skip(f"needs {', '.join(fujitsu.lacking())}")
    monkeypatch.chdir(tmp_path)
    return fujitsu.install(tmp_path / "tcsds")


def run(program, *arguments, source="", **variables):
    """With no environment but `variables`, as bazel runs a compiler."""
    command = [str(program), *map(str, arguments)]
    return subprocess.run(command, input=source, env=variables, capture_output=True, text=True)


def macros(folder, *options, **variables):
    done = run(folder / "bin/fcc", *options, "-dM", "-E", "-xc", "-", **variables)
    assert done.returncode == 0, done.stderr
    return {line.split()[1] for line in done.stdout.splitlines()}


@pytest.mark.parametrize(
    ("name", "start"), [("fcc", "fcc (FCC)"), ("FCC", "FCC (FCC)"), ("frt", "frt (FRT)")]
)
def test_banner(folder, name, start):
    assert run(folder / "bin" / name, "--version").stdout.startswith(f"{start} {fujitsu.VERSION} ")


def test_the_site_settings_take_it_for_the_real_one(folder):
    assert spack_site.fujitsu_compiler("fx700", str(folder))["version"] == fujitsu.VERSION
    mpi = toolchain.describe_mpi(str(folder))
    assert (mpi["kind"], mpi["libraries"]) == ("fujitsu", ["mpi"])
    assert Path(mpi["include_dirs"][0], "mpi.h").exists()


def test_calls_are_recorded_in_order_with_the_variable_first(folder):
    variables = {"fcc_ENV": "-Nclang  -Kfast", "FCC_ENV": "-DSTAR=*"}
    run(folder / "bin/fcc", "-DA=two words\n", "", "--version", **variables)
    run(folder / "bin/FCC", "-Kwrong", **variables)
    assert fujitsu.calls(folder) == [
        ["fcc", "-Nclang", "-Kfast", "-DA=two words\n", "", "--version"],
        ["FCC", "-DSTAR=*", "-Kwrong"],
    ]
    fujitsu.forget(folder)
    assert fujitsu.calls(folder) == []


@pytest.mark.parametrize(
    ("command", "variable", "reason"),
    [
        ("fcc -O2 -Nclang", "", "must be the first"),
        ("fcc -Nclang", "-idirafter /include", "must be the first"),
        ("frt -Nclang", "", "-Nclang is unrecognized"),
        ("fcc -Kfast,fastest", "", "-Kfastest is unrecognized"),
        ("FCC -Nclang -Nlibgomp", "", "-Nlibgomp is unrecognized"),
        ("FCC -msve-vector-bits=512", "", "Clang mode"),
        ("fcc -mcpu=a64fx", "", "Clang mode"),
        ("fcc -Kparallel", "-Nclang", "Trad mode"),
        ("FCC -Nclang -std=c++20", "", "invalid value"),
        ("FCC -Nclang -Wl,-Nlibomp", "", "ld does not know"),
        ("fcc -SSL2BLAMP", "", "needs -Kopenmp"),
    ],
)
def test_refusals(folder, command, variable, reason):
    name, *options = command.split()
    done = run(folder / "bin" / name, *options, "-E", "-xc", "-", fcc_ENV=variable)
    assert done.returncode == 1
    assert reason in done.stderr


def test_options_are_translated(folder):
    wanted = {"_OPENMP", "__OPTIMIZE__"}
    assert not wanted & macros(folder)
    options = ["-Kfast,openmp", "-KPIC", "-Nlibomp", "-mcpu=a64fx", "-march=armv8.2-a+sve"]
    assert wanted <= macros(folder, *options, fcc_ENV="-Nclang -Knolargepage")


def test_fast_overrides_optimization(folder):
    assert "__OPTIMIZE__" not in macros(fujitsu.install(folder, fast=True), "-Kfast", "-O3")


def test_ssl2_links_a_working_blas(folder):
    command = [folder / "bin/fcc", f"-I{folder}/include", "-xc", "-", "-o", "-Named"]
    assert "cblas_ddot" in run(*command, source=DOT).stderr
    assert run(*command, "-SSL2", source=DOT).stderr == ""
    assert run("./-Named").stdout == "14"


def test_runtimes_are_loaded_though_unused(folder):
    options = ["--linkfortran", "-SSL2", "-Kopenmp", "-xc++", "-"]
    assert run(folder / "bin/FCC", *options, source="int main() {}").returncode == 0
    loaded = run("./a.out", LD_TRACE_LOADED_OBJECTS="1").stdout
    assert all(name in loaded for name in ("libopenblas", "libgfortran", "libgomp"))


def test_fortran(folder):
    Path("sum.f90").write_text("print '(i0)', 2 + 3\nend\n")
    assert run(folder / "bin/frt", "-KPIC", "sum.f90").returncode == 0
    assert run("./a.out").stdout == "5\n"


def test_two_ranks(folder):
    assert run(folder / "bin/mpifcc", "-Nclang", "-xc", "-", source=RANKS).stderr == ""
    options = ["--prefix", folder, "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
    done = run(folder / "bin/mpirun", *options, "-np", "2", "./a.out", **os.environ)
    assert done.stdout.split() == ["2", "2"], done.stderr
    assert [call[0] for call in fujitsu.calls(folder)] == ["fcc", "mpirun"]
