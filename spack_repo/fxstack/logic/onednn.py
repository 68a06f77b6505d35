"""How Fujitsu's fork of oneDNN is configured, with its x86-to-SVE translator."""

from pathlib import Path
from typing import Dict, List

from fxstack._core.errors import FxstackError

FCC_OPTIONS = ("-Kfast", "-Kopenmp", "-Nlibomp")

# The fork's CMake files look for the translator and XED at these places in the source tree.
TRANSLATOR = "src/cpu/aarch64/xbyak_translator_aarch64"
XED_BUILD = f"{TRANSLATOR}/translator/third_party/build_xed_aarch64"
XED_BUILDER = f"{TRANSLATOR}/translator/third_party/xed/mfile.py"
XED_KIT = f"{XED_BUILD}/kits/xed"

_ARCHITECTURES = {"aarch64": "AARCH64", "x86_64": "X64"}


def cmake_options(prefix: str, family: str, host: str, fcc: bool) -> List[str]:
    options: Dict[str, str] = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_INSTALL_LIBDIR": "lib",  # not EL's lib64
        "CMAKE_INSTALL_RPATH": f"{prefix}/lib",
        "DNNL_TARGET_ARCH": _ARCHITECTURES[family],
        "DNNL_ARCH_OPT_FLAGS": "",  # Spack's target decides, not the processor that builds
        "DNNL_LIBRARY_TYPE": "SHARED",
        "DNNL_GPU_RUNTIME": "NONE",
        "DNNL_BUILD_EXAMPLES": "OFF",
        "DNNL_BUILD_TESTS": "OFF",
        "DNNL_CPU_RUNTIME": "OMP",
        # Left unset, this takes any BLAS that the build host happens to have.
        "WITH_BLAS": "ssl2" if fcc else "none",
    }
    if family != host:
        options.update(CMAKE_SYSTEM_NAME="Linux", CMAKE_SYSTEM_PROCESSOR=family)
    return [f"-D{name}={value}" for name, value in options.items()]


def xed_command(source: Path, cc: str, cxx: str, jobs: int) -> List[str]:
    """For Python to run in XED_BUILD. The vendor builds XED with GCC, not with fcc."""
    builder = source / XED_BUILDER
    if not builder.is_file():
        raise FxstackError(
            f'{source} lacks {XED_BUILDER}. Fujitsu\'s oneDNN needs "submodules": true in the '
            "stack's sources/onednn.json."
        )
    options = ["--shared", "--no-werror", f"--cc={cc}", f"--cxx={cxx}", f"--jobs={jobs}"]
    return [str(builder), *options, "install"]


def link_xed_kit(source: Path) -> None:
    """XED names its kit by the day of the build, so a resumed build may find several."""
    link = source / XED_KIT
    kits = sorted(link.parent.glob("xed-install-*/lib/libxed.so"))
    if not kits:
        raise FxstackError(
            f"XED's build left no libxed.so under {link.parent}. See its log above."
        )
    if link.is_symlink():
        link.unlink()
    link.symlink_to(kits[-1].parents[1].name)


def require_ssl2(cmake_cache: str) -> None:
    """The fork's CMake goes on with its slow reference GEMM if it cannot link SSL2."""
    tried = "BLAS_fjlapackexsve_LIBRARY:" in cmake_cache
    if tried and "BLAS_fjlapackexsve_WORKS:INTERNAL=1" not in cmake_cache.splitlines():
        raise FxstackError(
            "oneDNN's CMake could not link SSL2 (libfjlapackexsve.so). Check that the compiler's "
            "lib64 has it, and run stacks/configure again."
        )


def kernel_problem(output: str, target: str) -> str:
    """Judges what the check program printed: the name of the kernel that oneDNN chose."""
    kernel = output.strip().splitlines()[-1]
    if target == "a64fx" and not kernel.startswith("jit"):
        return f"oneDNN chose {kernel} for a convolution, not a JIT kernel. Is this an A64FX node?"
    return ""
