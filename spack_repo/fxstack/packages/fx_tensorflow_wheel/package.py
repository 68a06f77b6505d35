from typing import Any

from spack_repo.fxstack.build_systems.directives import (
    local_version,
    locked_files,
    stack_depends_on,
)
from spack_repo.fxstack.build_systems.python import StackPythonPackage
from spack_repo.fxstack.logic import stacks

from spack.package import conflicts, license

_WHEELS = {
    (stack.name, arch): stack.wheel_version(arch)
    for stack in stacks.every()
    for arch in filter(stack.wheel_version, stack.platforms)
}


class FxTensorflowWheel(StackPythonPackage):
    """TensorFlow as its makers publish it, in place of the bazel build."""

    homepage = "https://www.tensorflow.org"

    license("Apache-2.0")

    local_version({stack: number for (stack, _), number in _WHEELS.items()})
    locked_files(lambda entry: entry["name"] in stacks.TENSORFLOW_WHEELS)

    stack_depends_on("fx-build-wheels", type="build")
    stack_depends_on("fx-wheels", type=("build", "run"))

    for _stack in stacks.every():
        if _stack.is_vendors:
            for _name in ("numpy", "scipy", "h5py", "grpcio", "sdists"):
                stack_depends_on(f"fx-{_name}", only=[_stack], type=("build", "run"))
        for _arch in _stack.platforms:
            if (_stack.name, _arch) not in _WHEELS:
                conflicts(
                    f"target={_arch}:",
                    when=_stack.when,
                    msg=f"{_stack.name}'s TensorFlow has no published wheel for {_arch}. "
                    "Build it from source: ~wheel",
                )

    import_modules = ("tensorflow",)

    def install(self, spec: Any, prefix: Any) -> None:
        self.pip_install(*self.staged())

    def test_matmul(self) -> None:
        """Multiply two matrices"""
        code = "import tensorflow as tf; print(int(tf.matmul([[2., 3.]], [[4.], [5.]])[0, 0]))"
        if self.run_python(code).split()[-1] != "23":
            raise RuntimeError("TensorFlow multiplied wrongly")
