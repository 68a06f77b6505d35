"""All that goes into a Spack build: the recipes, the stack, fxstack's code and the site."""

from __future__ import annotations

from fxstack._core import code
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._deploy.records import Node
from fxstack._node.facts.records import Compiler, Mpi, SpackFacts, SpackSettings
from fxstack._node.spack import spack_build, spack_site
from fxstack._stacks import kernel_sources, stacks
from fxstack._stacks.spack import inputs


def settings_and_facts(node: Node) -> tuple[SpackSettings, SpackFacts]:
    if not node["spack"] or not node["facts"]["spack"]:
        raise FxstackError(f"The facts of {node['host']} were gathered for the {node['provider']} provider.")
    return node["spack"], node["facts"]["spack"]


def files(stack: stacks.Stack, generation: int) -> dict[str, str]:
    """The part of a clone that Spack reads, and the code that runs Spack."""
    found = inputs.recipes(stack)
    imported = [
        name for path, text in found.items() if path.endswith(".py") for name in code.imported_by(text)
    ]
    own = {
        **code.of_release(),
        **code.with_imports([*imported, spack_build.__name__]),
        **code.horovod_additions(),
    }
    found.update({f"src/{name}": text for name, text in own.items()})
    return {**found, "generation": str(generation)} if generation else found


def site(node: Node, stack: stacks.Stack, compiler: Compiler, mpi: Mpi | None) -> Json:
    """Only what the stack uses, so that another compiler or Python on a node changes no ID."""
    settings, facts = settings_and_facts(node)
    arch, variants = node["facts"]["arch"], settings["variants"] + ("" if mpi else " ~mpi")
    wanted = kernel_sources.is_wanted(stack, arch, node["kernels"])
    if wanted != kernel_sources.is_wanted(stack, arch, "auto"):
        variants += f" kernels={'always' if wanted else 'never'}"
    return spack_site.configuration(
        target="a64fx" if facts["fujitsu"] else arch,
        compilers=[found for found in facts["compilers"] if found["cxx"] == compiler["cxx"]],
        pythons=[found for found in facts["pythons"] if found["version"].startswith(stack.python + ".")][:1],
        mpi=mpi,
        gmake=facts["make"],
        fujitsu=facts["fujitsu"],
        module=settings["compiler_module"],
        variants=variants,
        llvm=facts["clang"],
    )
