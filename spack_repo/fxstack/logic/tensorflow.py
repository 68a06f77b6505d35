"""Flags and edits for TensorFlow: Fujitsu's fork of 2.2, upstream's 2.20, and the add-ons."""

import re
import shutil
from pathlib import Path
from typing import List, Sequence

from fxstack._core.errors import FxstackError
from fxstack._core.files import children, delete
from fxstack._node.bazel.workspaces import FORK_FILES, OLD_ABI
from spack_repo.fxstack.logic import edits

FCC_OPTIONS = ("-Kfast", "-Kopenmp", "-Nlibomp")
FORK_PACKER = "bazel-bin/tensorflow/tools/pip_package/build_pip_package"
UPSTREAM_WHEELS = "bazel-bin/tensorflow/tools/pip_package/wheel_house"
SVE = "-march=armv8.2-a+sve"


def fork_flags() -> List[str]:
    flags = [f"--{option}={flag}" for option in ("copt", "cxxopt") for flag in (SVE, "-O3")]
    return [*flags, f"--cxxopt={OLD_ABI}"]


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
    for file in filter(Path.is_file, (source / name for name in FORK_FILES)):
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


def upstream_flags(target: str, tuning: Sequence[str], clang: bool) -> List[str]:
    """`tuning` is Spack's choice of flags for the target."""
    options = []
    if target == "a64fx":
        # Not -mcpu, which would clash with the -march of single kernels.
        tuning = [f"{SVE}+fp16", "-mtune=a64fx"]
        # The linker's stubs for another core's erratum do not reach across a library this large.
        options.append("--linkopt=-mno-fix-cortex-a53-843419")
    if clang:
        options.append("--copt=-Wno-gnu-offsetof-extensions")
    return [*options, *(f"--copt={flag}" for flag in tuning)]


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
