"""Choosing a Python, compiler and MPI from a node's facts."""

from __future__ import annotations

from fxstack._files import Json


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdigit())


def python(facts: Json, version: str) -> Json | None:
    """The adopted Python, else the OS's. None means that it has to be built."""
    candidates: list[Json] = [facts["adopted_python"]] if facts["adopted_python"] else facts["pythons"]
    return next((found for found in candidates if found["version"].startswith(version + ".")), None)


def compiler(facts: Json, minimum: int) -> Json | None:
    candidates: list[Json] = facts["compilers"]
    return next((found for found in candidates if numbers(found["version"])[0] >= minimum), None)


def mpi(facts: Json, kind: str) -> Json | None:
    """None means Gloo alone."""
    candidates: list[Json] = facts["mpis"]
    return next((found for found in candidates if kind in ("auto", found["kind"])), None)


def describe_mpi(found: Json | None) -> str:
    if not found:
        return "Gloo, no MPI"
    name = {"openmpi": "Open MPI", "fujitsu": "Fujitsu MPI"}[found["kind"]]
    return f"{name} {found['version']} in {found['root']}"
