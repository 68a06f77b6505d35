import os
from pathlib import Path
from typing import Any, List, Optional

from fxstack._core.files import Json, sha256_of
from fxstack._node.build import horovod as shared
from fxstack._node.facts.toolchain import describe_mpi
from spack_repo.fxstack.build_systems.directives import (
    locked_version,
    refuse_fcc_for_new_tensorflow,
    stack_depends_on,
    wheel_variant,
)
from spack_repo.fxstack.build_systems.python import StackPythonPackage
from spack_repo.fxstack.logic import edits, horovod, stacks

from spack.package import InstallError, conflicts, depends_on, license, requires, variant

# Spack's fujitsu-mpi reads these from each dependent, though only one with Fortran is given them.
spack_fc = spack_f77 = ""

_COMPILED = {
    **{name: f"fx-{name}" for name in ("grpcio", "h5py", "numpy", "scipy")},
    **dict.fromkeys(("psutil", "pyyaml"), "fx-sdists"),
}


class FxHorovod(StackPythonPackage):
    """Horovod for a stack's TensorFlow, with the wheel provider's changes and settings."""

    homepage = "https://horovod.ai"

    license("Apache-2.0")

    locked_version("horovod")

    variant("mpi", default=True, sticky=True, description="Communicate by MPI as well as by Gloo")
    wheel_variant("Build for TensorFlow's published wheel")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("gmake", type="build")
    # Not "link": Spack would look for mpi.h under the prefix, and EL8 keeps it elsewhere.
    depends_on("mpi", when="+mpi", type=("build", "run"))
    stack_depends_on("fx-build-wheels", type="build")
    stack_depends_on("fx-wheels", type=("build", "run"))
    stack_depends_on("fx-tensorflow-wheel", when="+wheel", type=("build", "run"))
    stack_depends_on("fx-tensorflow", when="~wheel", type=("build", "run"))
    depends_on("fx-tensorflow %fj", when="~wheel %fj", type=("build", "run"))

    # setup.py imports TensorFlow, and would download its own requirements if they were missing.
    for _stack in stacks.every():
        for _name in filter(_stack.sdist, _COMPILED):
            _recipe = _COMPILED[_name]
            stack_depends_on(_recipe, only=[_stack], type=("build", "run"))
            if _name != "grpcio":  # always GCC's
                depends_on(f"{_recipe} %fj", when=f"{_stack.when} %fj", type=("build", "run"))

    conflicts("~mpi %fj", msg="with fcc, Horovod has no Gloo, as in the vendor's build. Use +mpi")
    requires(
        "^[virtuals=mpi] openmpi",
        "^[virtuals=mpi] fujitsu-mpi",
        when="+mpi",
        msg="fxstack launches jobs with Open MPI or Fujitsu MPI only",
    )
    refuse_fcc_for_new_tensorflow()
    for _stack in stacks.every():
        _oldest = int(_stack.settings["gcc_minimum"])
        conflicts(
            f"%gcc@:{_oldest - 1}",
            when=_stack.when,
            msg=f"{_stack.name} needs GCC {_oldest} or later; on EL8, a gcc-toolset",
        )

    fcc_options = horovod.FCC_OPTIONS
    gib_per_job = 2
    import_modules = ("horovod.tensorflow.keras",)

    @property
    def stack_patches(self) -> List[Path]:
        names = self.stack.settings["horovod"].get("patches") or []
        return list(map(self.stack.file, names))

    def inputs(self) -> List[object]:
        files = [*self.stack_patches, Path(shared.__file__)]
        return [*super().inputs(), list(map(sha256_of, files)), shared.additions()]

    def site_mpi(self) -> Optional[Json]:
        if self.spec.satisfies("~mpi"):
            return None
        found = describe_mpi(str(self.spec["mpi"].prefix))
        if not found:
            raise InstallError(f"The MPI in {self.spec['mpi'].prefix} does not run on this host.")
        return dict(found)

    def patch(self) -> None:
        for patch in self.stack_patches:
            edits.apply_patch(Path(self.stage.source_path), patch)

    def install(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        source, work, mpi = Path(self.stage.source_path), Path(self.stage.path), self.site_mpi()
        compiler = {"cc": os.environ["CC"], "cxx": os.environ["CXX"]}
        gloo = not spec.satisfies("%fj")
        os.environ.update(horovod.prepare(source, work, compiler, mpi, self.jobs, gloo))
        self.pip_install(".")

    def test_allreduce(self) -> None:
        """Sum a tensor on one rank"""
        code = "import tensorflow as tf, horovod.tensorflow as h; h.init(); "
        code += "print(int(h.allreduce(tf.constant(7.0))))"
        if self.run_python(code).split()[-1] != "7":
            raise RuntimeError("The allreduce gave a wrong sum")
