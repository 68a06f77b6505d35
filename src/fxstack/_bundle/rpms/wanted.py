"""The packages to ask for: all that `_deploy/wanted_packages.py` and the mirror role could install."""

from __future__ import annotations

from typing import Callable

from fxstack._bundle.request import Request
from fxstack._stacks.os_packages import (
    NAMES,
    OPTIONAL,
    PYTHON_RPMS,
    compilers,
    every_compiler,
    fortran_beside,
    python_packages,
)
from fxstack._stacks.spack import inputs

# Verifying asks these of every bundle, so a name that older bundles lack belongs in `optional`.
ALWAYS = [name for purpose in ("base", "build", "mpi", "mpi-headers") for name in NAMES["el"][purpose]]
_FOR_MIRROR = ["nginx", "policycoreutils-python-utils"]
_CONTROLLER_PYTHON = (3, 10)


def required(request: Request, exists: Callable[[str], bool]) -> list[str]:
    python, headers = python_packages("el", request.stack.python)
    is_spack = request.provider == "spack"
    for_python = [python, *([headers] if is_spack else [])] if exists(python) else NAMES["el"]["python-build"]
    return [*ALWAYS, *(NAMES["el"]["spack"] if is_spack else []), *for_python, *request.rpm_names]


def compiler(request: Request, major: str, exists: Callable[[str], bool]) -> list[str]:
    cxx = [name for name in compilers("el", major, request.stack.gcc_minimum) if exists(name)][:1]
    if request.provider != "spack":
        return cxx
    clang = NAMES["el"]["clang"] if inputs.needs_clang(request.stack, request.spack_variants) else []
    return [*cxx, *fortran_beside(request.stack, cxx), *filter(exists, clang)]


def optional(exists: Callable[[str], bool]) -> list[str]:
    for_controller = [name for version, name in PYTHON_RPMS.items() if version >= _CONTROLLER_PYTHON]
    for_nodes = [name for purpose in OPTIONAL for name in NAMES["el"][purpose]]
    return list(filter(exists, [*for_nodes, *_FOR_MIRROR, *for_controller]))


def known(request: Request) -> set[str]:
    """Every name that a node may be asked about."""
    return {
        *(name for group in NAMES["el"].values() for name in group),
        *every_compiler(request.stack, "el"),
        *PYTHON_RPMS.values(),
        *python_packages("el", request.stack.python),
        *_FOR_MIRROR,
        *request.rpm_names,
    }
