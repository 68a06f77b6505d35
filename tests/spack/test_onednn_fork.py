"""fx-onednn and fx-batchedblas for tf2.2, built by the fcc double.

The real sources are in no package registry. Small trees of their layout take their place, so this
shows that the recipes' phases work together, not that the real sources compile.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.spack import debian, debian_site
from tests.spack.doubles import fujitsu

pytestmark = pytest.mark.builds

TREES = Path(fujitsu.__file__).with_name("fujitsu_trees")
USE_BATCH = """#include <batched_blas_common.h>
#include <stdio.h>
int main(void) {
    float a[] = {2, 3}, b[] = {5, 7}, c[2];
    cblas_sgemm_batch(2, a, b, c);
    printf("%g %g", c[0], c[1]);
}
"""


def output(*command, **options) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, **options).strip()


def pin_trees(spack) -> None:
    fork = shutil.copytree(TREES / "onednn", spack.folder / "oneDNN")
    git = ["git", "-C", fork, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Layout"]):
        output(*git, *step)
    source = {"git": fork.as_uri(), "ref": "v2.1.0L01_aarch64", "commit": None, "submodules": True}
    output(*git, "tag", "--message=Release", source["ref"])
    debian.pin(spack.clone, "tf2.2", "onednn", {"version": "2.1.0L01", **source})
    archive = shutil.make_archive(spack.folder / "BatchedBLAS-1.0", "gztar", TREES, "batchedblas")
    debian.pin(spack.clone, "tf2.2", "batchedblas", debian.described("1.0", Path(archive)))


@pytest.fixture(scope="module")
def compiler(spack):
    """The double's folder, after it has built both. Their stages are gone by then."""
    debian.require("git", "make", "nm")
    if not any(Path("/usr/include").glob("dnnl.hpp")):
        pytest.skip("needs Debian's libdnnl-dev")
    pin_trees(spack)
    debian_site.configure(spack, spack.folder / "tcsds")
    spack("install", "fx-onednn stack=tf2.2 %fj", "fx-batchedblas stack=tf2.2 %fj")
    return spack.folder / "tcsds"


def prefix(spack, name: str) -> Path:
    (found,) = spack.store.glob(f"*/{name}-*")
    return found


def options_for(compiler: Path, file: str) -> list[str]:
    (call,) = (call for call in fujitsu.calls(compiler) if any(word.endswith(file) for word in call))
    return call


@pytest.mark.parametrize(("file", "name"), [("/impl.cpp", "FCC"), ("/jit.cpp", "FCC")])
def test_each_part_of_the_fork_gets_the_vendors_options(compiler, file, name):
    vendors = [name, "-Nclang", "-Knolargepage", "-Kfast", "-Kopenmp", "-Nlibomp"]
    assert options_for(compiler, file)[:6] == vendors


def test_xed_is_left_to_gcc(compiler):
    assert not [call for call in fujitsu.calls(compiler) if any(word.endswith("xed.c") for word in call)]


def test_the_installed_fork_finds_xed_and_ssl2_by_itself(spack, compiler):
    library = prefix(spack, "fx-onednn") / "lib/libdnnl_jit.so"
    code = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).through_every_library())"
    assert output(sys.executable, "-c", code, library, env={}) == str(300 + 20 + 14)
    assert f"{library.parent}/libxed.so" in output("ldd", library)


def test_batchedblas_links_into_a_program_as_tensorflow_asks(spack, compiler, tmp_path):
    folder = prefix(spack, "fx-batchedblas")
    options = ["-Nclang", "-Kopenmp", "-D_CBLAS_", f"-I{folder}/include", "-xc", "-"]
    libraries = [f"-L{folder}/lib", "-lbatched_blas", "-SSL2"]
    output(compiler / "bin/fcc", *options, *libraries, input=USE_BATCH, cwd=tmp_path)
    assert output(tmp_path / "a.out", env={"LD_LIBRARY_PATH": f"{compiler}/lib64"}) == "10 21"
    assert {"-Kfast", "-Kopenmp", "-KPIC"} <= set(options_for(compiler, "routine.c"))


def test_the_stand_alone_tests_pass(spack, compiler):
    assert "2 passed of 2 specs" in spack("test", "run", "fx-onednn", "fx-batchedblas")
