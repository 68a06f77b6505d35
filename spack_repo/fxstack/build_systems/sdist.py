"""Python packages that are compiled with the tools in a stack's lock, and with no network."""

import os
import shutil
from pathlib import Path
from typing import Dict, Iterable

from spack_repo.fxstack.build_systems.directives import stack_depends_on
from spack_repo.fxstack.build_systems.python import StackPythonPackage

from spack.package import Executable, Version, depends_on


def compiled_depends_on(spec: str, when: str = "") -> None:
    """Depend on a compiled recipe of the same stack, which uses fcc if this one does."""
    stack_depends_on(spec, when=when, type=("build", "run"))
    depends_on(f"{spec} %fj", when=f"{when} %fj", type=("build", "run"))


class SdistPackage(StackPythonPackage):
    depends_on("c", type="build")
    stack_depends_on("fx-build-wheels", type="build")
    stack_depends_on("fx-wheels", type=("build", "run"))  # Cython and pybind11 too

    def compile_and_install(self, source: Path, variables: Dict[str, str]) -> None:
        """What an earlier call installed is there for a later one to import."""
        own = os.path.join(self.prefix, self.venv.platlib)
        path = os.pathsep.join([own, os.environ["PYTHONPATH"]])
        before = dict(os.environ)
        os.environ.update(variables, PYTHONPATH=path)
        try:
            self.pip_install(*self._in_tree(), source)
        finally:
            os.environ.clear()
            os.environ.update(before)

    def cmake_install(self, source: Path, *options: str) -> None:
        """For the library under a binding. The recipe depends on gmake."""
        cmake = Executable(self.spec["fx-build-wheels"].prefix.bin.cmake)
        build = os.path.join(self.stage.path, "cmake-build")
        usual = (f"-DCMAKE_INSTALL_PREFIX={self.prefix}", "-DCMAKE_INSTALL_LIBDIR=lib")
        cmake("-S", str(source), "-B", build, "-DCMAKE_BUILD_TYPE=Release", *usual, *options)
        cmake("--build", build, "--target", "install", "--parallel", str(self.jobs))

    def unpacked(self, name: str) -> Path:
        """The tree of an sdist among locked_files()."""
        entry = next(e for e in self.stack.locked(self.family) if e["name"] == name)
        folder = Path(self.stage.source_path, name)
        shutil.unpack_archive(str(self.staged(entry["file"])[0]), str(folder))
        (tree,) = folder.iterdir()
        return tree

    def _in_tree(self) -> Iterable[str]:
        """An old pip builds in a copy under /tmp, which may be small or noexec."""
        pip = next(e for e in self.stack.locked(self.family) if e["name"] == "pip")
        optional = Version("21.1") <= Version(pip["version"]) < Version("21.3")
        return ["--use-feature=in-tree-build"] if optional else []
