"""Options and edits for TensorFlow: Fujitsu's fork of 2.2, upstream's 2.20, and the add-ons."""

import re
import shutil
from pathlib import Path
from typing import Dict, List, Sequence

from fxstack._errors import FxstackError
from fxstack._files import children, delete
from spack_repo.fxstack.logic import edits

FCC_OPTIONS = ("-Kfast", "-Kopenmp", "-Nlibomp")
FORK_TARGET = "//tensorflow/tools/pip_package:build_pip_package"
FORK_PACKER = "bazel-bin/tensorflow/tools/pip_package/build_pip_package"
UPSTREAM_TARGET = "//tensorflow/tools/pip_package:wheel"
UPSTREAM_WHEELS = "bazel-bin/tensorflow/tools/pip_package/wheel_house"
ADDONS_TARGET = "//:build_pip_pkg"
SVE = "-march=armv8.2-a+sve"

_OLD_ABI = "-D_GLIBCXX_USE_CXX11_ABI=0"
_FORK_OFF = ("ENABLE_XLA", "NEED_OPENCL_SYCL", "NEED_ROCM", "NEED_CUDA", "DOWNLOAD_CLANG")
# The fork's placeholders move among these files from commit to commit.
_FORK_FILES = (
    "WORKSPACE",
    "tensorflow/workspace.bzl",
    "third_party/eigen.BUILD",
    "third_party/mkl_dnn/mkldnn_v1.BUILD",
)


def fork_options() -> List[str]:
    configs = [f"--config={name}" for name in ("noaws", "nogcp", "nohdfs", "nonccl", "mkl")]
    flags = [f"--{option}={flag}" for option in ("copt", "cxxopt") for flag in (SVE, "-O3")]
    return [*configs, "--distinct_host_configuration=false", *flags, f"--cxxopt={_OLD_ABI}"]


def fork_environment(site_packages: str) -> Dict[str, str]:
    """The answers that ./configure would ask for."""
    return {"PYTHON_LIB_PATH": site_packages, **{f"TF_{name}": "0" for name in _FORK_OFF}}


def lay_out_libraries(folder: Path, onednn: Path, batchedblas: Path) -> None:
    """The fork looks into the libraries' build trees. Make those of links to what is installed."""
    delete(folder)
    _link(folder / "oneDNN/include", onednn, "include")
    _link(folder / "oneDNN/build/include", onednn, "include")
    _link(folder / "oneDNN/build/src", onednn, "lib", "lib64")
    licence = next(onednn.glob("share/doc/*/LICENSE"), None)  # bazel wants one for the wheel
    text = licence.read_bytes() if licence else b"oneDNN is under the Apache License 2.0.\n"
    (folder / "oneDNN/LICENSE").write_bytes(text)
    for name in ("batchedblas", "batched_blas_src"):
        _link(folder / name, batchedblas, "include", "lib", "lib64")


def fill_placeholders(source: Path, libraries: Path, compiler: Path) -> None:
    """Point the fork at lay_out_libraries()'s folder, and at SSL2."""
    places = {
        "INSTALL_PATH": libraries,
        "ONEDNN_DIR": libraries / "oneDNN/build",
        "TCSDS_PATH": compiler,
    }
    for folder in places.values():
        if not re.fullmatch(r"[\w/.+@=-]+", str(folder)):
            raise FxstackError(f"bazel cannot link from {folder}. Use a path of plain characters.")
    filled = []
    for file in filter(Path.is_file, (source / name for name in _FORK_FILES)):
        text = file.read_text(encoding="utf-8")
        uses = re.findall(rf"/({'|'.join(places)})\b([\w/.-]*)", re.sub(r"(?m)^\s*#.*", "", text))
        for name, rest in uses:
            if not Path(f"{places[name]}{rest}").exists():
                raise FxstackError(
                    f"{file} wants /{name}{rest}, which the recipe does not provide."
                )
        for name in sorted({name for name, _ in uses}):
            edits.substitute(file, rf"/{name}\b", str(places[name]))
            filled.append(name)
    if "INSTALL_PATH" not in filled:
        raise FxstackError(f"{source} has no /INSTALL_PATH, so it is not Fujitsu's fork of 2.2.")


def upstream_options(family: str, target: str, tuning: Sequence[str], clang: bool) -> List[str]:
    """`tuning` is Spack's choice of flags for the target."""
    options = [
        # The site's compiler, in place of a downloaded one.
        "--noincompatible_enable_cc_toolchain_resolution",
        "--config=nogcp",
        "--config=nonccl",
        "--define=xnn_enable_avxvnniint8=false",  # needs GCC 13 or LLVM 19
    ]
    if family == "aarch64":  # oneDNN is built inside, with the patches that TensorFlow has for it
        options.append("--config=mkl_aarch64_threadpool")
    if target == "a64fx":
        # Not -mcpu, which would clash with the -march of single kernels.
        tuning = [f"{SVE}+fp16", "-mtune=a64fx"]
        # The linker's stubs for another core's erratum do not reach across a library this large.
        options.append("--linkopt=-mno-fix-cortex-a53-843419")
    if clang:
        options.append("--copt=-Wno-gnu-offsetof-extensions")
    return [*options, *(f"--copt={flag}" for flag in tuning)]


def use_staged_wheels(source: Path, python: str, wheels: Path) -> None:
    """bazel runs pip with the options that it finds in the lock, and with no others."""
    lock = source / f"requirements_lock_{python.replace('.', '_')}.txt"
    if not lock.is_file():
        raise FxstackError(f"This TensorFlow has no {lock.name}. Give the stack another Python.")
    edits.substitute(lock, r"\A", f"--no-index\n--find-links={wheels.as_uri()}\n")


def addons_environment(tensorflow: Path) -> Dict[str, str]:
    """What the add-ons' configure.py would learn from importing the fork."""
    library = tensorflow / "libtensorflow_framework.so.2"
    if not library.exists():
        raise FxstackError(f"{library} is missing. Install fx-tensorflow again.")
    return {
        "TF_HEADER_DIR": str(tensorflow / "include"),
        "TF_SHARED_LIBRARY_DIR": str(tensorflow),
        "TF_SHARED_LIBRARY_NAME": library.name,
        "TF_CXX11_ABI_FLAG": _OLD_ABI[-1],
        "TF_NEED_CUDA": "0",
    }


def addons_options() -> List[str]:
    return ["--enable_runfiles", "--spawn_strategy=standalone", f"--copt={SVE}"]


def gather_addons(source: Path) -> None:
    """Put the compiled ops where setup.py takes them from. Upstream's script would need rsync."""
    built = source / "bazel-bin"
    libraries = list(built.glob("tensorflow_addons/custom_ops/*/_*.so"))
    if not libraries:
        raise FxstackError(f"The build left no custom op in {built}.")
    for library in libraries:
        delete(source / library.relative_to(built))
        shutil.copyfile(str(library), str(source / library.relative_to(built)))


def _link(folder: Path, prefix: Path, *parts: str) -> None:
    found = {path.name: path for part in parts for path in children(prefix / part)}
    if not found:
        raise FxstackError(f"{prefix} has nothing in {' or '.join(parts)}. Install it again.")
    folder.mkdir(parents=True)
    for name, path in found.items():
        (folder / name).symlink_to(path)
