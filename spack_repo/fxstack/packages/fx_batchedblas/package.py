import os
import re
from pathlib import Path
from typing import Any

from spack_repo.builtin.build_systems.generic import Package
from spack_repo.fxstack.build_systems.directives import pinned_version, stack_depends_on
from spack_repo.fxstack.build_systems.stack import StackPackage
from spack_repo.fxstack.logic import batchedblas

from spack.package import depends_on, find_libraries, install, license, mkdirp, which, working_dir


class FxBatchedblas(StackPackage, Package):
    """RIKEN's Batched BLAS as libbatched_blas, which Fujitsu's TensorFlow links.

    The builtin batchedblas makes another library, libbblas, from the same archive.
    """

    homepage = "https://www.r-ccs.riken.jp/labs/lpnctrt/projects/batchedblas/index.html"

    license("BSD-2-Clause")

    pinned_version("batchedblas")

    depends_on("c", type="build")
    depends_on("gmake", type="build")
    stack_depends_on("fx-venv", type="build")
    depends_on("blas")

    phases = ("generate", "build", "install")
    pinned = ("batchedblas",)
    fcc_options = batchedblas.FCC_OPTIONS

    @property
    def libs(self) -> Any:
        return find_libraries(batchedblas.LIBRARY, self.prefix.lib) or find_libraries(
            batchedblas.LIBRARY, self.prefix.lib, shared=False
        )

    @property
    def _source(self) -> Path:
        return Path(self.stage.source_path)

    def patch(self) -> None:
        batchedblas.prepare_generator(self._source)

    def generate(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        with working_dir(str(self._source)):
            spec["fx-venv"].command(*batchedblas.GENERATOR)
        batchedblas.correct_header(self._source)

    def build(self, spec: Any, prefix: Any) -> None:
        flags, headers = [self["c"].openmp_flag, self["c"].pic_flag], spec["blas"].prefix.include
        variables = batchedblas.make_variables(os.environ["CC"], flags, headers)
        with working_dir(str(self._source / batchedblas.GENERATED)):
            which("make", required=True)(f"--jobs={self.jobs}", *variables)

    def install(self, spec: Any, prefix: Any) -> None:
        mkdirp(prefix.include, prefix.lib)
        install(str(self._source / batchedblas.GENERATED / "*.h"), prefix.include)
        for library in batchedblas.libraries(self._source):
            install(str(library), prefix.lib)

    def test_gemm(self) -> None:
        """Find the batched single-precision GEMM in the library"""
        symbols = which("nm", required=True)("--defined-only", self.libs[0], output=str)
        if not re.search(r" T \w*sgemm_batch$", symbols, re.MULTILINE):
            raise RuntimeError(f"{self.libs[0]} defines no batched sgemm")
