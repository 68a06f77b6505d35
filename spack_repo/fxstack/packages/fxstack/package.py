import os
from pathlib import Path
from typing import Any, List

from fxstack import __version__
from fxstack._core import code
from fxstack._core.files import Json
from fxstack._core.process import Log
from fxstack._node.spack import spack_release
from spack_repo.fxstack.build_systems import neighbours
from spack_repo.fxstack.build_systems.directives import (
    local_version,
    refuse_fcc_for_new_tensorflow,
    stack_depends_on,
    wheel_variant,
)
from spack_repo.fxstack.build_systems.python import StackPythonPackage
from spack_repo.fxstack.build_systems.stack import StackPackage
from spack_repo.fxstack.logic import stacks

from spack.package import Executable, SkipTest, conflicts, depends_on, license, requires, variant

_VENDOR = [stack for stack in stacks.every() if stack.is_vendors]


class Fxstack(StackPythonPackage):
    """A whole stack as one release: TensorFlow, Horovod, the samples and the fxstack command."""

    homepage = "https://www.tensorflow.org"

    license("Apache-2.0")

    local_version({stack.name: __version__ for stack in stacks.every()})

    variant("mpi", default=True, sticky=True, description="Communicate by MPI as well as by Gloo")
    wheel_variant("Take TensorFlow's published wheel")

    variant(
        "kernels",
        default="auto",
        values=("auto", "always", "never"),
        multi=False,
        sticky=True,
        description="Build the stack's kernel library; auto: for aarch64",
    )

    # Nothing is compiled here, but `fxstack %fj` is how a user names the stack's compiler.
    depends_on("c", type="build")
    depends_on("cxx", type="build")
    refuse_fcc_for_new_tensorflow()
    stack_depends_on("fx-preflight", type="build")
    stack_depends_on("fx-horovod", type="run")
    for _choice in ("+mpi", "~mpi", "+wheel", "~wheel", "%fj", "%gcc", "%llvm"):
        depends_on(f"fx-horovod {_choice}", when=_choice, type="run")
    for _stack in stacks.every():
        if not _stack.settings.get("kernels"):
            conflicts("kernels=always", when=_stack.when, msg="the stack has no kernel library")
            continue
        for _when in ("kernels=always", "kernels=auto target=aarch64:"):
            stack_depends_on("fx-kernels", when=_when, only=[_stack], type="run")
            for _choice in ("+wheel", "~wheel", "%gcc", "%llvm"):
                depends_on(
                    f"fx-kernels {_choice}", when=f"{_stack.when} {_when} {_choice}", type="run"
                )
    for _stack in _VENDOR:
        requires(
            "%fj",
            when=f"{_stack.when} ~wheel",
            msg=f"{_stack.name} is built by fcc. On an A64FX node, in a job if need be, run "
            "`stacks/configure fx700|fx1000|fugaku --compiler-dir DIR`; or use site.yml",
        )
        stack_depends_on("fx-samples", only=[_stack], type="run")
        for _choice in ("+wheel", "~wheel", "%fj"):
            depends_on(f"fx-samples {_choice}", when=f"{_stack.when} {_choice}", type="run")

    in_views = True

    def inputs(self) -> List[object]:
        return [*super().inputs(), code.of_release(), self.stack.settings.get("environment")]

    def install(self, spec: Any, prefix: Any) -> None:
        log = Log(Path(self.stage.path, "release.log"), "Making the release")
        spack_release.assemble(Path(prefix), self._manifest(), code.of_release(), log)

    def add_files_to_view(self, view: Any, merge_map: Any, skip_if_exists: bool = True) -> None:
        neighbours.require_fit(self.spec)
        super().add_files_to_view(view, merge_map, skip_if_exists)

    def _manifest(self) -> Json:
        spec, settings = self.spec, self.stack.settings
        horovod, python = spec["fx-horovod"], self.venv.python
        needed = spec.traverse(root=False, deptype=("link", "run"))
        ours = [each for each in needed if each.dependencies("fx-venv", deptype="run")]
        built = [
            each.package for each in spec.traverse() if isinstance(each.package, StackPackage)
        ]
        return {
            "name": f"{self.stack.name}-{spec.dag_hash(12)}",
            "stack": self.stack.name,
            "provider": "spack",
            "arch": self.family,
            "fxstack": __version__,
            "python": {"version": str(python.version), "path": python.command.path},
            "compiler": {"name": horovod["cxx"].name, "version": str(horovod["cxx"].version)},
            "mpi": horovod.package.site_mpi(),
            "environment": settings.get("environment") or {},
            "needs": {
                "stack": self.stack.name,
                "platforms": self.stack.platforms,
                "glibc": settings["glibc"],
                "gcc_minimum": int(settings["gcc_minimum"]),
                "python_version": settings["python"]["version"],
            },
            "packages": [],
            "commits": {name: commit for each in built for name, commit in each.commits().items()},
            "kernels": spec["fx-kernels"].package.entry() if "^fx-kernels" in spec else None,
            "spack": {"hash": spec.dag_hash(), "prefixes": [str(each.prefix) for each in ours]},
        }

    def test_two_ranks(self) -> None:
        """Run an allreduce on two ranks"""
        if os.geteuid() == 0:
            raise SkipTest("jobs do not run as root")
        command = self.prefix.bin.fxstack
        Executable(command)(
            "run", "--nodes=1", "--ranks-per-node=2", "--", command, "sample", "allreduce"
        )

    def test_doctor(self) -> None:
        """Check this host and the release"""
        Executable(self.prefix.bin.fxstack)("doctor")
