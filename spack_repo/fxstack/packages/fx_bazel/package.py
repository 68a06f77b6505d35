import os
from pathlib import Path
from typing import Any

from fxstack._node.bazel import launch
from spack_repo.builtin.build_systems.generic import Package
from spack_repo.fxstack.build_systems.directives import pinned_version, stack_depends_on
from spack_repo.fxstack.build_systems.stack import StackPackage
from spack_repo.fxstack.logic import bazel_build, edits

from spack.package import Executable, depends_on, install, license, mkdirp, requires, working_dir


class FxBazel(StackPackage, Package):
    """The bazel 2 of Fujitsu's TensorFlow, which is older than any that Spack has."""

    homepage = "https://bazel.build"

    license("Apache-2.0")

    pinned = ("bazel",)
    pinned_version("bazel")
    requires("@:2", msg="Spack's own bazel recipe has the later versions")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("java@8", type=("build", "run"))
    depends_on("zip", type=("build", "run"))
    stack_depends_on("fx-venv", type="build")
    requires("%c,cxx=gcc", msg="build it with GCC; fx-tensorflow adapts any bazel to fcc")

    def patch(self) -> None:
        # FEFS, as any Lustre, refuses locks on an open file description.
        file = Path(self.stage.source_path, "src/main/cpp/blaze_util_posix.cc")
        edits.substitute(file, r"fcntl\(fd, F_OFD_SETLK,", "fcntl(fd, F_SETLK,")

    def install(self, spec: Any, prefix: Any) -> None:
        tools, compiler = Path(self.stage.path, "tools"), os.environ["SPACK_CC"]
        launch.write_tools(
            tools,
            bazel_build.compiler_script(compiler, False, os.environ),
            launch.python_script(spec["fx-venv"].command.path, ""),
        )
        programs = [os.path.dirname(compiler), spec["java"].home.bin, spec["zip"].prefix.bin]
        variables = launch.environment(tools, programs, Path(self.stage.path), os.environ)
        mkdirp(variables["TMPDIR"])
        variables.update(bazel_build.bootstrap_environment(spec["java"].home, self.jobs))
        with working_dir(self.stage.source_path):
            Executable("bash")("compile.sh", env=variables)
            mkdirp(prefix.bin)
            install("output/bazel", prefix.bin)

    def test_version(self) -> None:
        """Start bazel's JVM, and ask for its version"""
        options = ("--batch", f"--output_user_root={Path.cwd() / 'root'}", "version")
        if f"label: {self.version}" not in Executable(self.prefix.bin.bazel)(*options, output=str):
            raise RuntimeError("bazel names another version")
