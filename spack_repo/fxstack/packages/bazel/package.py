from pathlib import Path

from spack_repo.builtin.packages.bazel.package import Bazel as BuiltinBazel
from spack_repo.fxstack.logic import edits, stacks

from spack.package import Executable, Spec, Version, conflicts, depends_on, version

_SOURCES = {
    s.source("bazel")["version"]: s.source("bazel") for s in stacks.every() if s.source("bazel")
}


class Bazel(BuiltinBazel):
    """Spack's bazel, with the older versions that the stacks name."""

    for _number, _source in _SOURCES.items():
        if Version(_number) not in BuiltinBazel.versions and _source["sha256"]:
            version(_number, url=_source["url"], sha256=_source["sha256"])

    depends_on("java@8", when="@:3.2", type=("build", "run"))
    conflicts("%fj", when="@:2", msg="build it with GCC; fx-tensorflow adapts any bazel to fcc")

    def patch(self) -> None:
        # FEFS, as any Lustre, refuses locks on an open file description.
        if self.spec.satisfies("@:2"):
            file = Path(self.stage.source_path, "src/main/cpp/blaze_util_posix.cc")
            edits.substitute(file, r"fcntl\(fd, F_OFD_SETLK,", "fcntl(fd, F_SETLK,")

    def test_version(self) -> None:
        """Start bazel's JVM, and ask for its version"""
        options = ("--batch", f"--output_user_root={Path.cwd() / 'root'}", "version")
        if f"label: {self.version}" not in Executable(self.prefix.bin.bazel)(*options, output=str):
            raise RuntimeError("bazel names another version")


# The builtin recipe puts no condition on a patch for bazel 3, and no directive takes one back.
# It serves Spack's compiler wrapper, which the stacks' builds do not use.
_FOR_3 = [p for p in Bazel.patches[Spec()] if p.relative_path == "unix_cc_configure-3.0.patch"]
Bazel.patches[Spec()].remove(*_FOR_3)
Bazel.patches.setdefault(Spec("@3:"), []).extend(_FOR_3)
