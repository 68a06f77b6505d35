"""What bazel is asked to build in each workspace: all that decides what it will fetch."""

from pathlib import Path
from typing import Dict, List, NamedTuple

from fxstack._core.errors import BadInputError

OLD_ABI = "-D_GLIBCXX_USE_CXX11_ABI=0"
# The fork's placeholders, such as /INSTALL_PATH, move among these files from commit to commit.
FORK_FILES = (
    "WORKSPACE",
    "tensorflow/workspace.bzl",
    "third_party/eigen.BUILD",
    "third_party/mkl_dnn/mkldnn_v1.BUILD",
)
_FORK_OFF = ("ENABLE_XLA", "NEED_OPENCL_SYCL", "NEED_ROCM", "NEED_CUDA", "DOWNLOAD_CLANG")


class Build(NamedTuple):
    target: str
    options: List[str]
    variables: Dict[str, str]


def is_fork(version: str) -> bool:
    return version.split(".")[:2] == ["2", "2"]


def build_of(workspace: str, version: str, arch: str, packages: Path) -> Build:
    """`packages` is the site-packages that has TensorFlow, or that will."""
    if workspace == "tensorflow-addons":
        return _addons(packages / "tensorflow")
    if workspace != "tensorflow":
        raise BadInputError(f'No recipe builds "{workspace}". Name tensorflow or tensorflow-addons.')
    return _fork(packages) if is_fork(version) else _upstream(arch)


def _fork(packages: Path) -> Build:
    configs = [f"--config={name}" for name in ("noaws", "nogcp", "nohdfs", "nonccl", "mkl")]
    answers = {f"TF_{name}": "0" for name in _FORK_OFF}  # that ./configure would ask for
    return Build(
        "//tensorflow/tools/pip_package:build_pip_package",
        [*configs, "--distinct_host_configuration=false"],
        {"PYTHON_LIB_PATH": str(packages), **answers},
    )


def _upstream(arch: str) -> Build:
    options = [
        "--noincompatible_enable_cc_toolchain_resolution",  # the site's compiler, not a downloaded one
        "--config=nogcp",
        "--config=nonccl",
        "--define=xnn_enable_avxvnniint8=false",  # needs GCC 13 or LLVM 19
    ]
    if arch == "aarch64":  # oneDNN is built inside, with the patches that TensorFlow has for it
        options.append("--config=mkl_aarch64_threadpool")
    return Build("//tensorflow/tools/pip_package:wheel", options, {})


def _addons(tensorflow: Path) -> Build:
    variables = {  # what its configure.py would learn from importing the fork
        "TF_HEADER_DIR": str(tensorflow / "include"),
        "TF_SHARED_LIBRARY_DIR": str(tensorflow),
        "TF_SHARED_LIBRARY_NAME": "libtensorflow_framework.so.2",
        "TF_CXX11_ABI_FLAG": OLD_ABI[-1],
        "TF_NEED_CUDA": "0",
    }
    return Build("//:build_pip_pkg", ["--enable_runfiles", "--spawn_strategy=standalone"], variables)
