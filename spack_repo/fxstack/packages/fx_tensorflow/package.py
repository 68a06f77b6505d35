import os
from pathlib import Path
from typing import Any

from fxstack._node.bazel import serving
from spack_repo.fxstack.build_systems import upstream
from spack_repo.fxstack.build_systems.bazel import StackBazelPackage, bazel_downloads
from spack_repo.fxstack.build_systems.directives import (
    pinned_version,
    refuse_fcc_for_new_tensorflow,
    stack_depends_on,
)
from spack_repo.fxstack.logic import bazel_build, stacks, tensorflow

from spack.package import (
    Executable,
    InstallError,
    SkipTest,
    conflicts,
    depends_on,
    license,
    microarchitecture_flags,
    requires,
)

_FORK = (2, 2)
_HOW = "On a compute node, run `stacks/configure fx700|fx1000|fugaku --compiler-dir DIR`"
_CONVOLUTION = """
import os
os.environ.update(TF_ENABLE_ONEDNN_OPTS="1", DNNL_VERBOSE="1", ONEDNN_VERBOSE="1")
import tensorflow as tf
convolve = tf.function(lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"))
print("sum", int(tf.reduce_sum(convolve(tf.ones([4, 8, 8, 64]), tf.ones([1, 1, 64, 64])))))
"""


class FxTensorflow(StackBazelPackage):
    """TensorFlow with oneDNN from source: Fujitsu's 2.2 by fcc, or upstream's by clang."""

    homepage = "https://www.tensorflow.org"
    git = "https://github.com/tensorflow/tensorflow.git"  # Spack wants one, but uses the stack's

    license("Apache-2.0")

    pinned = ("tensorflow", "tensorflow-downloads")
    pinned_version("tensorflow")
    bazel_downloads("tensorflow")

    stack_depends_on("fx-wheels", type=("build", "run"))
    refuse_fcc_for_new_tensorflow()

    for _stack in stacks.every():
        _when = _stack.when
        if _stack.tensorflow == _FORK:
            _why = f"{_stack.name}'s TensorFlow is Fujitsu's fork"
            requires("%fj", when=_when, msg=f"{_why}, which needs fcc and its SSL2. {_HOW}")
            requires("target=a64fx", when=_when, msg=f"{_why}, which runs on A64FX only. {_HOW}")
            _python = _stack.settings["python"]["source"]["version"]
            depends_on(
                f"fx-python@={_python} +ssl2 %fj", when=_when, type=("build", "link", "run")
            )
            depends_on("lapack", when=_when)
            requires(
                "^[virtuals=lapack] fujitsu-ssl2", when=_when, msg=f"{_why}, which links SSL2"
            )
            for _name in ("onednn", "batchedblas"):
                depends_on(f"fx-{_name} {_when} %fj", when=_when)
            for _name in ("numpy", "scipy", "h5py", "grpcio", "sdists"):
                depends_on(f"fx-{_name} {_when}", when=_when, type=("build", "run"))
        elif _stack.source("tensorflow"):
            depends_on("patchelf", when=_when, type="build")
            upstream.tensorflow_patches(_stack)
            if _stack.tensorflow >= (2, 19):  # as in Spack's own builds for aarch64
                requires(
                    "%c,cxx=llvm",
                    when=_when,
                    msg=f"GCC cannot compile {_stack.name}'s TensorFlow. Install clang 16 or "
                    "later and run stacks/configure again, or take the published wheel: +wheel",
                )
            _why = f"{_stack.name}'s TensorFlow needs GCC 12 or LLVM 16 or later"
            for _compiler in ("%gcc@:11", "%llvm@:15"):
                conflicts(_compiler, when=_when, msg=f"{_why}. Or: +wheel")

    fcc_options = tensorflow.FCC_OPTIONS
    import_modules = ("tensorflow",)

    def patch(self) -> None:
        if self.stack.tensorflow == _FORK:
            libraries = self._libraries()
            tensorflow.fill_placeholders(self.source, libraries, Path(self.spec["lapack"].prefix))
            return
        python = self.stack.settings["python"]["version"]
        if self.listing.get("environment", {}).get("HERMETIC_PYTHON_VERSION") != python:
            raise InstallError(
                f"Set HERMETIC_PYTHON_VERSION to {python} in {self.pinned[1]}.json."
            )
        if any("wheel" in entry for entry in self.downloads or ()):
            serving.use_staged_wheels(self.source, python)

    def install(self, spec: Any, prefix: Any) -> None:
        if self.stack.tensorflow == _FORK:
            self._install_fork()
            return
        tuning, clang = microarchitecture_flags(spec, "cxx").split(), spec["cxx"].name == "llvm"
        with self.built(tensorflow.upstream_flags(spec.target.name, tuning, clang), prefix):
            self.pip_install(bazel_build.only_wheel(self.source / tensorflow.UPSTREAM_WHEELS))

    def _install_fork(self) -> None:
        self._libraries()  # a kept stage may be older than the lasting folder
        Path(self.prefix, self.venv.platlib).mkdir(parents=True, exist_ok=True)
        packages = os.environ["PYTHONPATH"]
        with self.built(tensorflow.fork_flags(), self.prefix, packages) as environment:
            wheels = Path(environment["TMPDIR"], "wheels")
            Executable(str(self.source / tensorflow.FORK_PACKER))(str(wheels), env=environment)
            self.pip_install(bazel_build.only_wheel(wheels))

    def _libraries(self) -> Path:
        prefixes = [Path(self.spec[name].prefix) for name in ("fx-onednn", "fx-batchedblas")]
        tensorflow.lay_out_libraries(self.lasting / "libraries", *prefixes)
        return self.lasting / "libraries"

    def test_convolution(self) -> None:
        """Convolve a batch, and check the sum"""
        if f"sum {4 * 8 * 8 * 64 * 64}\n" not in self.run_python(_CONVOLUTION):
            raise RuntimeError("TensorFlow convolved wrongly")

    def test_sve_kernel(self) -> None:
        """See oneDNN take a JIT kernel for a convolution"""
        if not self.spec.satisfies("target=a64fx"):
            raise SkipTest("needs A64FX")
        # The fork translates x86 kernels as it runs, and they keep their names.
        kernel = "jit" if self.stack.tensorflow == _FORK else "sve_512"
        lines = self.run_python(_CONVOLUTION).splitlines()
        if not any(",convolution," in line and kernel in line for line in lines):
            raise RuntimeError(f"oneDNN ran no {kernel} convolution")
