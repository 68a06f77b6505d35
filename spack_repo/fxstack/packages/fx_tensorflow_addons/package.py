from typing import Any

from spack_repo.fxstack.build_systems.bazel import StackBazelPackage, bazel_downloads
from spack_repo.fxstack.build_systems.directives import pinned_version, stack_depends_on
from spack_repo.fxstack.logic import tensorflow

from spack.package import license, requires


class FxTensorflowAddons(StackBazelPackage):
    """TensorFlow Addons with its CPU ops, which OpenNMT needs, for Fujitsu's TensorFlow."""

    homepage = "https://www.tensorflow.org/addons"
    git = "https://github.com/tensorflow/addons.git"  # Spack wants one, but uses the stack's

    license("Apache-2.0")

    pinned = ("tensorflow-addons", "tensorflow-addons-downloads")
    pinned_version("tensorflow-addons")
    bazel_downloads("tensorflow-addons")

    stack_depends_on("fx-tensorflow", type=("build", "run"))
    stack_depends_on("fx-wheels", type=("build", "run"))
    requires("%fj", msg="its ops are loaded into Fujitsu's TensorFlow, which fcc compiles")

    fcc_options = tensorflow.FCC_OPTIONS
    import_modules = ("tensorflow_addons",)

    def install(self, spec: Any, prefix: Any) -> None:
        with self.built([f"--copt={tensorflow.SVE}"], spec["fx-tensorflow"].prefix):
            tensorflow.gather_addons(self.source)
            # pip would copy the whole tree, with bazel's links and downloads.
            self.interpreter("setup.py", "bdist_wheel")
            self.pip_install(*self.source.glob("dist/*.whl"))

    def test_custom_op(self) -> None:
        """Run the compiled op of a beam search"""
        code = (
            "from tensorflow_addons.seq2seq import gather_tree; "
            "beams = gather_tree([[[1, 2]], [[3, 4]]], [[[0, 0]], [[1, 0]]], [2], 9); "
            "print(beams.numpy().tolist())"
        )
        if "[[[2, 1]], [[3, 4]]]" not in self.run_python(code):
            raise RuntimeError("gather_tree followed the wrong beams")
