"""The fcc double on clang 8 is as old as it claims. Otherwise a build through it would prove nothing."""

import subprocess

import pytest

from tests.spack import debian_site

pytestmark = pytest.mark.builds  # it downloads the compiler
HOSTS_FOLDERS = ("-I/usr/include", "-I/usr/include/x86_64-linux-gnu/", "-L/usr/lib/x86_64-linux-gnu")
VERSIONS = """#include <iostream>
#include <omp.h>
#include <zlib.h>
int main() {
    int threads = 0;
    #pragma omp parallel num_threads(2) reduction(+: threads)
    threads += 1;
    std::cout << __clang_major__ << " " << __GLIBC_MINOR__ << " " << _GLIBCXX_RELEASE << " " << threads;
    return crc32(0, Z_NULL, 0);
}
"""


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    return debian_site.install_fcc(tmp_path_factory.mktemp("tcsds"))


def build(compiler, folder, source, *options):
    command = [compiler / "bin/FCC", "-Nclang", *HOSTS_FOLDERS, "-xc++", "-", *options]
    return subprocess.run(command, input=source, cwd=folder, env={}, capture_output=True, text=True)


def test_it_is_clang_8_on_el8s_libraries_though_a_build_names_the_hosts_folders(compiler, tmp_path):
    assert build(compiler, tmp_path, VERSIONS, "-Kopenmp", "-SSL2", "-lz").stderr == ""
    variables = {"LD_LIBRARY_PATH": f"{compiler}/lib64"}
    assert subprocess.check_output(tmp_path / "a.out", env=variables, text=True) == "8 28 8 2"


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ('extern "C" int gettid(); int main() { return gettid(); }', "undefined reference to `gettid"),
        ("#include <memory_resource>", "'memory_resource' file not found"),
        ("int main() { return __builtin_is_constant_evaluated(); }", "undeclared identifier"),
    ],
    ids=["glibc", "libstdc++", "compiler"],
)
def test_it_refuses_what_only_a_newer_toolchain_has(compiler, tmp_path, source, error):
    assert error in build(compiler, tmp_path, source, "-std=c++17").stderr


def test_it_adds_no_option_that_a_compile_would_warn_of(compiler, tmp_path):
    assert (
        build(compiler, tmp_path, "int x;", "-c", "-Kopenmp", "-SSL2", "--linkfortran").stderr.count("linker")
        == 0
    )
