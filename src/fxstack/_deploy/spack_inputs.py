"""All that goes into a Spack build: the recipes, the stack, fxstack's code and the site."""

from __future__ import annotations

from fxstack import _remote, _stack, _toolchain
from fxstack._files import Json
from fxstack._kernels import sources as kernels
from fxstack._node import spack_site
from fxstack._spack import inputs


def files(stack: _stack.Stack, generation: int) -> dict[str, str]:
    """The part of a clone that Spack reads."""
    found = {f"src/{name}": text for name, text in _remote.release_sources().items()}
    found.update(inputs.recipes(stack))
    if generation:
        found["generation"] = str(generation)
    return found


def site(probe: Json, stack: _stack.Stack, compiler: Json, mpi: Json | None) -> Json:
    """Only what the stack uses, so that another compiler or Python on a node changes no ID."""
    facts, choices = probe["facts"]["spack"], probe["spack"]
    python = _toolchain.python({"adopted_python": None, "pythons": facts["pythons"]}, stack.python)
    arch, variants = probe["facts"]["arch"], choices["variants"] + ("" if mpi else " ~mpi")
    wanted = kernels.is_wanted(stack, arch, probe["kernels"])
    if wanted != kernels.is_wanted(stack, arch, "auto"):
        variants += f" kernels={'always' if wanted else 'never'}"
    return spack_site.configuration(
        target="a64fx" if facts["fujitsu"] else arch,
        compilers=[found for found in facts["compilers"] if found["cxx"] == compiler["cxx"]],
        pythons=[python] if python else [],
        mpi=mpi,
        gmake=facts["make"],
        fujitsu=facts["fujitsu"],
        module=choices["compiler_module"],
        variants=variants,
        llvm=facts["clang"],
    )
