"""CPython by fcc, with an executable that has SSL2 and its runtimes loaded from the start."""

import re
from pathlib import Path
from typing import Dict, Iterable, List

from fxstack._core.errors import FxstackError
from spack_repo.fxstack.logic import edits, toolchain

# On a compute node with no IPv6, configure takes getaddrinfo for broken and stops.
CONFIGURE_OPTIONS = ("--disable-ipv6",)


def build_environment() -> Dict[str, str]:
    """No -Kfast: it gives up IEEE 754, which Python's floats rely on."""
    return {**toolchain.fcc_environment((), {}), "OPT": "-O3 -fwrapv"}


def relink_arguments(cxx: str) -> List[str]:
    """For make, whose own rule knows the libraries that this version of Python needs."""
    return ["python", f"LINKCC={cxx} --linkfortran -SSL2 -Kopenmp -Nlibomp"]


def require_relinked(relinked: bytes, installed: Path) -> None:
    if installed.read_bytes() != relinked:
        raise FxstackError(
            f"`make install` linked {installed} again, without SSL2. Check that the clocks of "
            "this host and of the stage's file system agree."
        )


def record_clang_mode(files: Iterable[Path], cc: str, cxx: str) -> None:
    """Extensions that users build later take their compilers from these files, with no fcc_ENV."""
    mode = toolchain.fcc_environment((), {})["fcc_ENV"]
    for file in files:
        for compiler in (cc, cxx):
            edits.substitute(file, re.escape(compiler), f"{compiler} {mode}")
