"""Finding Pythons, compilers and MPI, and what of them reaches the Horovod build."""

from __future__ import annotations

import os
import platform
import shlex
import sys
from pathlib import Path

import pytest

from fxstack._core.errors import FxstackError
from fxstack._node.build import cpython, horovod
from fxstack._node.facts import toolchain
from fxstack._stacks import locks, stacks, toolchains
from tests.support import output, script, tool, wheel, write
from tests.support.nodes import FUJITSU_MPI, GCC_8, GCC_12, OPEN_MPI, PYTHON_311, facts

FCC_ONLY = ["-Kident_mpi", "-mt", "-Nclang", "-Knolargepage", "--linkfortran"]


@pytest.fixture
def fujitsu(tmp_path: Path) -> Path:
    """Stands in for a Fujitsu compiler folder, whose programs need its lib64."""
    root = tmp_path / "tcsds-1.2.34"
    needs_libraries = f'case ":$LD_LIBRARY_PATH:" in *":{root}/lib64:"*) ;; *) exit 127; esac'
    shown = f"fcc {' '.join(FCC_ONLY)} -I{root}/include/mpi/fujitsu -L{root}/lib64 -lmpi_cxx -lmpi"
    script(root / "bin/mpifcc", f'{needs_libraries}\n[ "$1" = -show ] && echo "{shown}"')
    script(root / "bin/mpirun", f'{needs_libraries}\necho "mpirun (Open MPI) 4.0.1"')
    return root


def test_fujitsu_mpi_gives_only_its_include_and_link_flags(fujitsu: Path) -> None:
    assert toolchain.mpis(f"{fujitsu}/") == [
        {
            "kind": "fujitsu",
            "root": str(fujitsu),
            "version": "4.0.1",
            "launcher": f"{fujitsu}/bin/mpirun",
            "include_dirs": [f"{fujitsu}/include/mpi/fujitsu"],
            "library_dirs": [f"{fujitsu}/lib64"],
            "libraries": ["mpi"],
        }
    ]


def test_fujitsu_mpi_on_the_path_is_preferred(fujitsu: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{fujitsu}/bin")
    assert toolchain.mpis()[0]["root"] == str(fujitsu)


def test_no_fcc_flag_reaches_gcc(fujitsu: Path, tmp_path: Path) -> None:
    (mpi,) = toolchain.mpis(str(fujitsu))
    variables = horovod.build_environment(tmp_path, GCC_12, mpi, 4)
    given = horovod.find_mpi(mpi) + " ".join(variables[name] for name in ("CXXFLAGS", "LDFLAGS"))
    words = given.replace(str(tmp_path), "")
    assert [flag for flag in (*FCC_ONLY, "mpi_cxx", "CXX11_ABI") if flag in words] == []
    for stem in ("MPI", "MPI_CXX"):
        assert f"set({stem}_INCLUDE_PATH [==[{fujitsu}/include/mpi/fujitsu]==])" in given
        assert f"set({stem}_LIBRARIES [==[-L{fujitsu}/lib64]==] [==[-lmpi]==])" in given
    assert variables["CXX"] == GCC_12["cxx"]


def test_gcc_links_a_program_that_finds_the_sites_mpi(fujitsu: Path, tmp_path: Path) -> None:
    cxx, (mpi,) = tool("g++"), toolchain.mpis(str(fujitsu))
    write(fujitsu / "include/mpi/fujitsu/mpi.h", "int answer();")
    library = write(fujitsu / "lib64/mpi.cc", "int answer() { return 42; }")
    output(cxx, "-shared", "-fPIC", library, "-o", fujitsu / "lib64/libmpi.so")
    source = write(tmp_path / "a.cc", '#include <mpi.h>\nint main() { __builtin_printf("%d", answer()); }')
    variables = horovod.build_environment(tmp_path, GCC_12, mpi, 1)
    flags = shlex.split(f"{variables['CXXFLAGS']} {variables['LDFLAGS']}")
    flags += [f"-I{mpi['include_dirs'][0]}", f"-L{mpi['library_dirs'][0]}", "-lmpi"]
    output(cxx, source, *flags, "-o", tmp_path / "a")
    assert output(tmp_path / "a", env={}) == "42"


@pytest.mark.parametrize(
    ("banner", "found"),
    [
        ("echo 'mpirun (Open MPI) 4.1.1'", [("openmpi", "4.1.1")]),
        ("echo 'mpirun (OpenRTE) 4.0.2'", [("openmpi", "4.0.2")]),
        ("echo 'HYDRA build details: Version: 4.1'", []),
        ("echo 'mpirun (Open MPI) 4.1.1'; exit 127", []),
    ],
)
def test_only_a_working_open_mpi_is_found_where_el8_puts_it(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, banner: str, found: list[tuple[str, str]]
) -> None:
    script(tmp_path / "bin/mpicc", "echo 'warning: old' >&2; echo gcc -I/inc -pthread -L/lib -lmpi")
    script(tmp_path / "bin/mpirun", banner)
    monkeypatch.setattr(toolchain, "EL_OPEN_MPI", str(tmp_path))
    assert [(m["kind"], m["version"]) for m in toolchain.mpis() if m["root"] == str(tmp_path)] == found


def test_ofeds_open_mpi_is_found_off_the_path_the_newest_first(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    for version in ("4.1.9a1", "4.1.10rc1"):
        script(tmp_path / f"openmpi-{version}/bin/mpicc", "echo gcc -I/inc -L/lib64 -lmpi")
        script(tmp_path / f"openmpi-{version}/bin/mpirun", f"echo 'mpirun (Open MPI) {version}'")
    monkeypatch.setattr(toolchain, "OFED_OPEN_MPI", f"{tmp_path}/openmpi-*")
    found = [mpi["version"] for mpi in toolchain.mpis() if mpi["root"].startswith(str(tmp_path))]
    assert found == ["4.1.10", "4.1.9"]


def test_an_open_mpi_without_mpicc_runs_jobs_but_builds_nothing(tmp_path: Path) -> None:
    script(tmp_path / "bin/mpirun", "echo 'mpirun (Open MPI) 4.1.1'")
    node = facts(mpis=toolchain.mpis(str(tmp_path)))
    assert toolchains.describe_mpi(toolchains.mpi(node, "auto")) == f"Open MPI 4.1.1 in {tmp_path}"
    assert toolchains.mpi_to_build_with(node, "auto") is None


def test_a_wrong_mpi_root_does_not_fall_back_to_another_mpi(tmp_path: Path) -> None:
    assert toolchain.mpis(str(tmp_path)) == []


def test_wrapper_flags_may_be_spaced_quoted_or_repeated() -> None:
    shown = "gcc -I /a -I'/b c' -I/a -Wl,-rpath -Wl,/lib -L /lib -l mpi -lm -lmpi"
    assert toolchain.parse_wrapper_flags(shown) == {
        "include_dirs": ["/a", "/b c"],
        "library_dirs": ["/lib"],
        "libraries": ["mpi", "m"],
    }


@pytest.mark.parametrize(
    ("cxx", "cc", "usable"),
    [
        ("g++", "gcc", True),
        ("aarch64-linux-gnu-g++-13", "aarch64-linux-gnu-gcc-13", True),
        ("g++", "cc", False),
        ("clang++", "clang", False),
        ("FCC", "fcc", False),
    ],
)
def test_a_site_compiler_is_a_gcc_with_both_drivers(tmp_path: Path, cxx: str, cc: str, usable: bool) -> None:
    paths = {
        key: str(script(tmp_path / "g++-13" / n, "echo 13.2.0")) for key, n in (("cxx", cxx), ("cc", cc))
    }
    found = [(gcc["cc"], gcc["cxx"], gcc["version"]) for gcc in toolchain.compilers(paths["cxx"])]
    assert found == ([(paths["cc"], paths["cxx"], "13.2.0")] if usable else [])


@pytest.mark.parametrize("own", [True, False])
def test_only_a_gcc_with_its_own_libstdcxx_links_it_in(tmp_path: Path, own: bool) -> None:
    runtime = write(tmp_path / "lib64/libstdc++.so.6") if own else "/usr/lib64/libstdc++.so.6"
    script(tmp_path / "gcc", "")
    cxx = script(tmp_path / "g++", f"case $1 in -print*) echo {runtime};; *) echo 13.2.0; esac")
    (compiler,) = toolchain.compilers(str(cxx))
    assert ("-static-libstdc++" in horovod.build_environment(tmp_path, compiler, None, 1)["LDFLAGS"]) is own


def test_a_venvs_python_is_described_by_the_interpreter_behind_it() -> None:
    found = toolchain.describe_python(sys.executable)
    assert found["version"] == platform.python_version()
    assert output(found["path"], "-I", "-c", "import sys; print(sys.prefix == sys.base_prefix)") == "True"


@pytest.mark.parametrize("program", ["true", "false", "/nowhere/python", "/"])
def test_what_is_not_a_python_is_not_adopted(program: str) -> None:
    assert toolchain.describe_python(program) is None


def test_the_first_tool_that_fits_is_chosen() -> None:
    node = facts(mpis=[FUJITSU_MPI, OPEN_MPI])
    assert [toolchains.compiler(node, minimum) for minimum in (8, 9, 13)] == [GCC_8, GCC_12, None]
    assert [toolchains.mpi(node, k) for k in ("auto", "openmpi", "none")] == [FUJITSU_MPI, OPEN_MPI, None]
    assert [toolchains.python(node, version) for version in ("3.11", "3.1")] == [PYTHON_311, None]


@pytest.mark.parametrize(("mpi", "switch"), [(OPEN_MPI, "HOROVOD_WITH_MPI"), (None, "HOROVOD_WITHOUT_MPI")])
def test_horovod_always_has_tensorflow_and_gloo(tmp_path: Path, mpi: dict | None, switch: str) -> None:
    variables = horovod.build_environment(tmp_path, GCC_12, mpi, 1)
    assert variables["HOROVOD_WITH_TENSORFLOW"] == variables["HOROVOD_WITH_GLOO"] == "1"
    assert [name for name in variables if name.endswith("_MPI")] == [switch]


def test_only_the_locked_horovod_is_compiled_in_batches() -> None:
    version = locks.read(stacks.find("tf2.20"), "aarch64").named("horovod").version
    assert "UNITY_BUILD" in horovod.shortcuts(Path(f"horovod-{version}"))
    assert "UNITY_BUILD" not in horovod.shortcuts(Path("horovod-0.27.0"))


def test_a_horovod_without_its_tensorflow_extension_fails_the_build(tmp_path: Path) -> None:
    files = {"horovod/tensorflow/mpi_ops.py": "", "horovod/torch/mpi_lib_v2.so": ""}
    extension = {"horovod/tensorflow/mpi_lib.cpython-311-aarch64-linux-gnu.so": ""}
    horovod.require_tensorflow_extension(wheel(tmp_path, "horovod", files={**files, **extension}))
    with pytest.raises(FxstackError, match="built without its TensorFlow extension"):
        horovod.require_tensorflow_extension(wheel(tmp_path, "horovod", files=files))


def test_a_python_built_without_a_module_names_the_package(tmp_path: Path) -> None:
    python = script(tmp_path / "python", "case $3 in *ctypes | *ssl) exit 1;; esac")
    with pytest.raises(FxstackError, match=r"without ssl, ctypes\. Install openssl-devel libffi-devel"):
        cpython.require_modules(python)
