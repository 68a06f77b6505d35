"""Choosing a Python, compiler and MPI from a node's facts."""

from __future__ import annotations

from fxstack._node.facts.records import Compiler, Facts, Mpi, Python


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdigit())


def python(facts: Facts, version: str) -> Python | None:
    """The adopted Python, else the OS's. None means that it has to be built."""
    candidates = [facts["adopted_python"]] if facts["adopted_python"] else facts["pythons"]
    return next((found for found in candidates if found["version"].startswith(version + ".")), None)


def compiler(facts: Facts, minimum: int) -> Compiler | None:
    return next((found for found in facts["compilers"] if numbers(found["version"])[0] >= minimum), None)


def mpi(facts: Facts, kind: str) -> Mpi | None:
    """None means Gloo alone."""
    return next((found for found in facts["mpis"] if kind in ("auto", found["kind"])), None)


def mpi_to_build_with(facts: Facts, kind: str) -> Mpi | None:
    """Other nodes need only the run-time part of an MPI, but the build host needs its headers too."""
    found = mpi(facts, kind)
    return found if found and found["libraries"] else None


def describe_mpi(found: Mpi | None) -> str:
    if not found:
        return "Gloo, no MPI"
    name = {"openmpi": "Open MPI", "fujitsu": "Fujitsu MPI"}[found["kind"]]
    return f"{name} {found['version']} in {found['root']}"
