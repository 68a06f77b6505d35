"""The options and edits of fx-onednn, fx-batchedblas and fx-python+ssl2."""

import pytest

from fxstack._core.errors import FxstackError
from spack_repo.fxstack.logic import batchedblas, onednn, python


def options(family="aarch64", host="aarch64", fcc=False):
    words = onednn.cmake_options("/prefix", family, host, fcc)
    return dict(word[2:].split("=", 1) for word in words)


def put(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def test_the_fork_takes_openmp_and_ssl2_or_no_blas():
    assert options()["DNNL_CPU_RUNTIME"] == "OMP"
    assert (options(fcc=True)["WITH_BLAS"], options()["WITH_BLAS"]) == ("ssl2", "none")


def test_only_another_architecture_is_a_cross_build():
    assert "CMAKE_SYSTEM_NAME" not in options()
    assert options(host="x86_64")["CMAKE_SYSTEM_PROCESSOR"] == "aarch64"
    assert options("x86_64", "x86_64")["DNNL_TARGET_ARCH"] == "X64"


def test_a_fork_without_submodules_is_named(tmp_path):
    with pytest.raises(FxstackError, match='"submodules": true'):
        onednn.xed_command(tmp_path, "gcc", "g++", 4)


def test_a_resumed_build_links_the_newest_xed(tmp_path):
    link = tmp_path / onednn.XED_KIT
    with pytest.raises(FxstackError, match="no libxed"):
        onednn.link_xed_kit(tmp_path)
    for day in ("2030-01-31", "2030-02-01"):
        put(link.with_name(f"xed-install-base-{day}-lin-aarch64") / "lib/libxed.so", day)
        onednn.link_xed_kit(tmp_path)
        assert (link / "lib/libxed.so").read_text() == day


@pytest.mark.parametrize(
    "rest", ["BLAS_fjlapackexsve_LIBRARY-NOTFOUND", "/l\nBLAS_fjlapackexsve_WORKS:INTERNAL="]
)
def test_the_fork_may_not_go_on_without_ssl2(rest):
    found = "BLAS_fjlapackexsve_LIBRARY:FILEPATH="
    onednn.require_ssl2(f"{found}/l\nBLAS_fjlapackexsve_WORKS:INTERNAL=1\n")
    with pytest.raises(FxstackError, match="could not link SSL2"):
        onednn.require_ssl2(f"{found}{rest}\n")


def test_a64fx_must_get_a_jit_kernel():
    assert not onednn.kernel_problem("onednn_verbose,info\njit:sve_512\n", "a64fx")
    assert not onednn.kernel_problem("gemm:ref\n", "aarch64")
    assert "gemm:ref" in onednn.kernel_problem("gemm:ref\n", "a64fx")


def test_the_generator_finds_its_files_and_skips_the_lost_one(tmp_path):
    put(tmp_path / "include/cost.h", "cost")
    generator = put(tmp_path / "old/batched_blas.py", "  copy('./cost.h')\n  copy('./constants.c')\nend\n")
    batchedblas.prepare_generator(tmp_path)
    assert generator.read_text() == "  copy('./cost.h')\nend\n"
    assert (tmp_path / "cost.h").read_text() == "cost"
    with pytest.raises(FxstackError, match="Nothing in"):
        batchedblas.prepare_generator(tmp_path)


def test_line_16_of_the_header_goes(tmp_path):
    lines = [f"{number}\n" for number in range(1, 17)]
    header = put(tmp_path / "batched_blas_src/batched_blas_common.h", "".join(lines))
    batchedblas.correct_header(tmp_path)
    assert header.read_text() == "".join(lines[:15])
    with pytest.raises(FxstackError, match="no line 16"):
        batchedblas.correct_header(tmp_path)


def test_a_make_that_leaves_no_library_fails(tmp_path):
    put(tmp_path / "batched_blas_src/libbblas.a")
    with pytest.raises(FxstackError, match="no libbatched_blas"):
        batchedblas.libraries(tmp_path)


def test_a_python_that_make_linked_again_is_refused(tmp_path):
    installed = put(tmp_path / "python3.8", "with SSL2")
    python.require_relinked(b"with SSL2", installed)
    with pytest.raises(FxstackError, match="without SSL2"):
        python.require_relinked(b"another", installed)


def test_pythons_settings_name_clang_mode(tmp_path):
    file = put(tmp_path / "Makefile", "CC= /w+/fcc -pthread\nCXX= /w+/FCC\n")
    python.record_clang_mode([file], "/w+/fcc", "/w+/FCC")
    mode = "-Nclang -Knolargepage"
    assert file.read_text() == f"CC= /w+/fcc {mode} -pthread\nCXX= /w+/FCC {mode}\n"
