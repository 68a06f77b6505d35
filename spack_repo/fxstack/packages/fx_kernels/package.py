import shutil
from pathlib import Path
from typing import Any, List

from fxstack._core.files import Json, sha256_of
from fxstack._node.build import kernel_build
from spack_repo.fxstack.build_systems.directives import (
    local_version,
    refuse_fcc_for_new_tensorflow,
    stack_depends_on,
    wheel_variant,
)
from spack_repo.fxstack.build_systems.python import StackPythonPackage
from spack_repo.fxstack.logic import stacks

from spack.package import Executable, SkipTest, conflicts, depends_on, license, working_dir

_TENSORFLOW = {"+wheel": "fx-tensorflow-wheel", "~wheel": "fx-tensorflow"}
_MATMUL = """
import os
os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", FXSTACK_KERNELS_VERBOSE="1")
import tensorflow as tf
tf.load_op_library({library!r})
print("sum", int(tf.reduce_sum(tf.matmul(tf.ones([32, 64]), tf.ones([64, 48])))))
"""


class FxKernels(StackPythonPackage):
    """A stack's op library: CPU kernels for TensorFlow, in 512-bit SVE on aarch64."""

    homepage = "https://www.tensorflow.org/guide/create_op"

    license("Apache-2.0")

    local_version({stack.name: "1" for stack in stacks.every() if stack.settings.get("kernels")})

    wheel_variant("Build for TensorFlow's published wheel")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("gmake", type="build")
    # The source build installs a wheel too, with the headers and libraries in the same places.
    for _choice, _name in _TENSORFLOW.items():
        stack_depends_on(_name, when=_choice, type=("build", "run"))

    refuse_fcc_for_new_tensorflow()
    for _stack in stacks.every():
        _oldest = int(_stack.settings["gcc_minimum"])
        conflicts(
            f"%gcc@:{_oldest - 1}",
            when=_stack.when,
            msg=f"{_stack.name} needs GCC {_oldest} or later; on EL8, a gcc-toolset",
        )

    gib_per_job = 2

    @property
    def source(self) -> Path:
        return self.stack.file(str(self.stack.settings["kernels"]))

    def inputs(self) -> List[object]:
        files = {str(file.relative_to(self.source)): file for file in self.source.rglob("[!.]*")}
        own = {name: sha256_of(file) for name, file in files.items() if file.is_file()}
        return [*super().inputs(), own]

    def entry(self) -> Json:
        """For a release's manifest: the library, and the one TensorFlow that may load it."""
        name = _TENSORFLOW["+wheel" if self.spec.satisfies("+wheel") else "~wheel"]
        tensorflow = next(
            Path(self.spec[name].prefix).glob("lib*/python*/site-packages/tensorflow")
        )
        library = Path(self.prefix.lib, kernel_build.LIBRARY)
        return {"library": str(library), "tensorflow": str(tensorflow)}

    def install(self, spec: Any, prefix: Any) -> None:
        entry = self.entry()
        # A copy, since make would split the clone's path at a space.
        source = shutil.copytree(str(self.source), str(Path(self.stage.source_path, "source")))
        with working_dir(str(Path(self.stage.source_path, "build")), create=True):
            Executable("make")(
                f"--jobs={self.jobs}", f"--file={source}/Makefile", f"TF_DIR={entry['tensorflow']}"
            )
            Path(prefix.lib).mkdir()
            shutil.copyfile(kernel_build.LIBRARY, entry["library"])

    def test_matmul(self) -> None:
        """See the library multiply two matrices"""
        if self.family == "aarch64" and not self.spec.satisfies("target=a64fx"):
            raise SkipTest("needs 512-bit SVE")
        printed = self.run_python(_MATMUL.format(**self.entry()))
        kernel = "sve_512" if self.family == "aarch64" else "portable"
        if f",MatMul,{kernel}," not in printed or f"sum {32 * 64 * 48}\n" not in printed:
            raise RuntimeError(f"No {kernel} kernel gave the right product")
