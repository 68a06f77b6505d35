"""A stack's kernel library before it is built: who gets it, its sources, and the name of the result."""

from __future__ import annotations

from fxstack._core.errors import BadInputError
from fxstack._core.files import fingerprint
from fxstack._stacks.shipped import files_in
from fxstack._stacks.stacks import Stack

NEEDING_LIBRARY = ("fxstack", "fastest")  # values of fxstack_kernels


def is_wanted(stack: Stack, arch: str, setting: str) -> bool:
    """By default only where it pays, so that x86 compiles nothing more."""
    return bool(stack.kernels) and setting != "none" and (arch == "aarch64" or setting in NEEDING_LIBRARY)


def read(stack: Stack) -> dict[str, str]:
    """The files that a bundle takes too, so its copy of the stack gives the same build."""
    found = {}
    for file in files_in(stack.kernels) if stack.kernels else []:
        try:
            found[str(file.relative_to(str(stack.kernels)))] = file.read_bytes().decode()
        except UnicodeDecodeError:
            raise BadInputError(f"{file} is not UTF-8 text. Move it out of {stack.kernels}.") from None
    return found


def file_name(stack: Stack, arch: str) -> str:
    """In a cache, where it must tell which stack and architecture it is for."""
    return f"kernels-{fingerprint(read(stack))}-{arch}.so"
