"""The names of the OS packages that a node may need."""

from __future__ import annotations

from fxstack._node.build.cpython import NEEDED_MODULES
from fxstack._stacks import toolchains
from fxstack._stacks.stacks import Stack

NAMES = {
    "el": {
        # These two hold the vendor's list.
        "base": ["numactl", "unzip", "tk", "tcsh", "tcl", "lsof", "python3", "pciutils", "openssh-clients"],
        "build": ["make", "gcc", "cmake", "libffi-devel", "gcc-gfortran", "git", "patch"],
        "mpi": ["openmpi"],
        "mpi-headers": ["openmpi-devel"],  # it requires gcc-gfortran, and so GCC
        "infiniband": ["ucx-ib", "ucx-rdmacm", "ucx-cma"],  # UCX's transports, which nothing requires
        "modules": ["environment-modules"],
        "spack": ["tar", "xz", "bzip2", "file", "gnupg2"],
        "clang": ["clang"],
        "python-build": list(NEEDED_MODULES.values()),
    },
    "debian": {
        "base": ["openssh-client"],
        "build": ["make", "git", "patch"],
        "mpi": ["openmpi-bin"],
        "mpi-headers": ["libopenmpi-dev"],
        "infiniband": [],  # its UCX is one package
        "modules": ["environment-modules"],
        "spack": ["tar", "xz-utils", "bzip2", "file", "gnupg"],
        "clang": ["clang-16"],
        "python-build": [
            "libssl-dev",
            "zlib1g-dev",
            "libffi-dev",
            "libbz2-dev",
            "liblzma-dev",
            "libsqlite3-dev",
        ],
    },
}
OPTIONAL = ("infiniband", "modules")  # a release runs without them
TOOLSETS = (12, 11, 13, 14, 15)  # 12 first: it is the one that the lab builds with
TOOLSET = "gcc-toolset-{}-gcc-c++"
_EL8_GCC, _EL9_GCC = 8, 11
PYTHON_RPMS: dict[tuple[int, ...], str] = {
    (3, 11): "python3.11",
    (3, 12): "python3.12",
    (3, 9): "python39",
    (3, 8): "python38",
}


def python_packages(family: str, version: str) -> tuple[str, str]:
    """The interpreter and its headers."""
    if family == "debian":
        return f"python{version}", f"python{version}-dev"
    name = PYTHON_RPMS.get(toolchains.numbers(version)[:2], f"python{version}")
    return name, f"{name}-devel"


def compilers(family: str, major: str, minimum: int) -> list[str]:
    """Any one of these gives a C++ compiler that is new enough. The first is preferred."""
    if family == "debian":
        return ["g++"]
    if major == "9" and minimum <= _EL9_GCC:
        return ["gcc-c++"]
    toolsets = [TOOLSET.format(number) for number in TOOLSETS if number >= minimum]
    return [*toolsets, "gcc-c++"] if minimum <= _EL8_GCC else toolsets  # EL before 8.5 has no such toolset


def fortran_beside(stack: Stack, cxx_packages: list[str]) -> list[str]:
    """Spack builds SciPy with the gfortran of the GCC that it uses, and each toolset has its own."""
    if not stack.spack or "scipy" not in stack.spack.packages:
        return []
    return [name.replace("g++", "gfortran").replace("c++", "gfortran") for name in cxx_packages]


def every_compiler(stack: Stack, family: str) -> list[str]:
    """All that `compilers` and `fortran_beside` could name."""
    cxx = ["g++"] if family == "debian" else ["gcc-c++", *map(TOOLSET.format, TOOLSETS)]
    return [*cxx, *fortran_beside(stack, cxx)]
