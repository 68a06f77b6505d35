"""Which OS packages a node needs, and what each is for."""

from __future__ import annotations

from typing import Callable

from fxstack._deploy import wheel_provider
from fxstack._deploy.context import Context
from fxstack._node.facts import toolchain
from fxstack._stacks import toolchains
from fxstack._stacks.os_packages import (
    NAMES,
    TOOLSET,
    TOOLSETS,
    compilers,
    every_compiler,
    fortran_beside,
    python_packages,
)
from fxstack._stacks.stacks import Stack


def candidates(stack: Stack) -> dict[str, list[str]]:
    """For each family, all that `wanted` could name, to ask about before a node's family is known."""
    return {
        family: [
            *(name for group in groups.values() for name in group),
            *every_compiler(stack, family),
            *python_packages(family, stack.python),
        ]
        for family, groups in NAMES.items()
    }


def wanted(context: Context, exists: Callable[[str], bool]) -> dict[str, list[str]]:
    """Package names by purpose, given which names the repositories have."""
    facts, settings, stack = context.facts, context.node, context.stack
    family = facts["os"]["family"]
    chosen = {"base": NAMES[family]["base"], **_for_mpi(context)}
    if facts["root"] and not facts["module_system"]:
        chosen["modules"] = NAMES[family]["modules"]
    if context.is_builder and not settings["compiler"] and not toolchains.compiler(facts, stack.gcc_minimum):
        options = compilers(family, facts["os"]["major"], stack.gcc_minimum)
        chosen["compiler"] = [next(filter(exists, options), options[0])] if options else []
    if settings["spack"] and facts["spack"]:
        chosen["spack"] = NAMES[family]["spack"]
        if context.is_builder and settings["spack"]["needs_clang"]:
            chosen["clang"] = [] if facts["spack"]["clang"] else list(filter(exists, NAMES[family]["clang"]))
        if context.is_builder and not settings["compiler"]:
            chosen["fortran"] = fortran_beside(stack, chosen.get("compiler") or _toolset_in_use(context))
    if not settings["python"]:
        chosen.update(_for_python(context, exists))
    # The plan does not know yet that a new MPI, compiler or Python makes a new release.
    is_new = any(chosen.get(purpose) for purpose in ("mpi-headers", "clang", "python"))
    # Spack counts make, git and a compiler among its own needs, and runs on every node that writes a prefix.
    runs_spack = bool(settings["spack"]) and context.can_write
    if (context.is_builder or runs_spack) and (is_new or context.platform["pending"]):
        chosen["build"] = NAMES[family]["build"] if is_new or compiles(context) else []
    return chosen


def compiles(context: Context) -> bool:
    """A new release may need nothing that the cache or the bundle lacks."""
    platform = context.platform
    if context.node["spack"] or platform["unready"] or platform["conflicts"]:
        return True
    keys = [platform["horovod_key"], *filter(None, [platform["kernels_key"]])]
    return platform["python_pending"] or not all(wheel_provider.is_built(context, key) for key in keys)


def _for_mpi(context: Context) -> dict[str, list[str]]:
    facts, kind, root = context.facts, context.node["mpi"], context.node["mpi_root"]
    names, found = NAMES[facts["os"]["family"]], toolchains.mpi(facts, kind)
    if kind not in ("auto", "openmpi") or (root and not found):
        return {}
    if found and found["root"] not in toolchain.PACKAGED:
        return {}  # a site's MPI, such as OFED's, comes with its own transports
    builds = context.is_builder and not toolchains.mpi_to_build_with(facts, kind)
    return {
        "mpi": [] if found else names["mpi"],
        "mpi-headers": names["mpi-headers"] if builds else [],
        "infiniband": names["infiniband"] if facts["infiniband"] else [],
    }


def _toolset_in_use(context: Context) -> list[str]:
    found = toolchains.compiler(context.facts, context.stack.gcc_minimum)
    return [
        TOOLSET.format(number) for number in TOOLSETS if found and f"/gcc-toolset-{number}/" in found["cxx"]
    ]


def _for_python(context: Context, exists: Callable[[str], bool]) -> dict[str, list[str]]:
    facts, version = context.facts, context.stack.python
    family, found = facts["os"]["family"], toolchains.python(facts, version)
    name, headers = python_packages(family, version)
    if context.node["provider"] == "spack":  # it compiles against the OS's Python, or builds its own
        if found:
            return {} if found["path"].startswith("/usr/local/") else {"python-headers": [headers]}
        return {"python": [name], "python-headers": [headers]} if exists(name) else {}
    if found or any(built.startswith(version + ".") for built in facts["install"]["pythons"]):
        return {}
    if exists(name):
        return {"python": [name]}
    return {"python-build": NAMES[family]["python-build"]} if context.is_builder else {}
