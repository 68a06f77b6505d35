import os
import platform
from pathlib import Path
from typing import Any

from spack_repo.builtin.build_systems.generic import Package
from spack_repo.fxstack.build_systems.directives import pinned_version, stack_depends_on
from spack_repo.fxstack.build_systems.stack import StackPackage
from spack_repo.fxstack.logic import onednn

from spack.package import (
    Executable,
    depends_on,
    find_libraries,
    install,
    license,
    mkdirp,
    requires,
    which,
    working_dir,
)


class FxOnednn(StackPackage, Package):
    """Fujitsu's fork of oneDNN, which translates its x86 kernels to SVE-512 as it runs."""

    homepage = "https://uxlfoundation.github.io/oneDNN"
    git = "https://github.com/fujitsu/oneDNN.git"  # Spack wants one, but uses the stack's

    license("Apache-2.0")

    pinned_version("onednn")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("gmake", type="build")
    stack_depends_on("fx-build-wheels", type="build")  # CMake
    stack_depends_on("fx-venv", type="build")  # XED's build system
    depends_on("gcc", type="build")  # for XED, whichever compiler builds the rest
    depends_on("blas", when="%fj")
    requires(
        "^[virtuals=blas] fujitsu-ssl2",
        when="%fj",
        msg="with fcc, Fujitsu's oneDNN takes its GEMM from SSL2",
    )

    phases = ("configure", "build", "install")
    pinned = ("onednn",)
    fcc_options = onednn.FCC_OPTIONS

    @property
    def libs(self) -> Any:
        return find_libraries("libdnnl", self.prefix.lib)

    @property
    def _source(self) -> Path:
        return Path(self.stage.source_path)

    @property
    def _check_program(self) -> str:
        return os.path.join(self.prefix.libexec, "onednn-check")

    def configure(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        self._build_translator()
        fcc, host = spec.satisfies("%fj"), platform.machine()
        options = onednn.cmake_options(prefix, self.family, host, fcc)
        with working_dir(str(self._source)):  # the fork searches by relative paths
            which("cmake", required=True)(*options, "-G", "Unix Makefiles", "-S.", "-Bbuild")
        if fcc:
            onednn.require_ssl2((self._source / "build/CMakeCache.txt").read_text("utf-8"))

    def build(self, spec: Any, prefix: Any) -> None:
        self._make("build")

    def install(self, spec: Any, prefix: Any) -> None:
        self._make("build", "install")
        install(str(self._source / onednn.XED_KIT / "lib/libxed.so"), prefix.lib)
        # Compiled now, so that a node with no compiler can test an install from a binary cache.
        mkdirp(prefix.libexec)
        Executable(os.environ["CXX"])(
            *("-std=c++11", os.path.join(self.package_dir, "check.cpp")),
            *(f"-I{prefix.include}", f"-L{prefix.lib}", "-ldnnl", "-o", self._check_program),
        )

    def _build_translator(self) -> None:
        (gcc,) = self.spec.dependencies("gcc")
        command = onednn.xed_command(self._source, gcc.package.cc, gcc.package.cxx, self.jobs)
        # XED links with the first g++ on PATH, whatever it is told.
        path = os.pathsep.join([os.path.dirname(gcc.package.cxx), os.environ["PATH"]])
        with working_dir(str(self._source / onednn.XED_BUILD), create=True):
            self.spec["fx-venv"].command(*command, extra_env={"PATH": path})
        onednn.link_xed_kit(self._source)
        self._make(onednn.TRANSLATOR)

    def _make(self, folder: str, *targets: str) -> None:
        make = which("make", required=True)
        make(f"--directory={self._source / folder}", f"--jobs={self.jobs}", *targets)

    def test_convolution(self) -> None:
        """Compare a convolution with plain loops; on A64FX, require a JIT kernel for it"""
        output = Executable(self._check_program)(output=str)
        print(output)
        problem = onednn.kernel_problem(output, str(self.spec.target))
        if problem:
            raise RuntimeError(problem)
