"""All that goes into a Spack build: the recipes, the stack, Spack itself and the site."""

from __future__ import annotations

from pathlib import Path

from fxstack import _stack, _toolchain
from fxstack._artifacts import Artifact
from fxstack._deploy import remote
from fxstack._errors import BadInputError
from fxstack._files import Json, read_record
from fxstack._node import spack_site

_CLONE = _stack.SHIPPED.parent
_WRITTEN_BY_SPACK = ("spack.lock", ".spack-env", "__pycache__")


def pinned() -> Json:
    return read_record(_CLONE / "spack_repo/spack.json")


def files(stack: _stack.Stack, generation: int) -> dict[str, str]:
    """The part of a clone that Spack reads, with only this stack in it."""
    found = {f"src/{name}": text for name, text in remote.release_sources().items()}
    found.update(texts(_CLONE / "spack_repo/fxstack", "spack_repo/fxstack"))
    found.update(texts(stack.folder, f"stacks/{stack.name}"))
    found["stacks/common.yaml"] = (_stack.SHIPPED / "common.yaml").read_text(encoding="utf-8")
    if generation:
        found["generation"] = str(generation)
    return found


def texts(folder: Path, under: str) -> dict[str, str]:
    found = {}
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder)
        if file.is_file() and not any(part in _WRITTEN_BY_SPACK or part[0] == "." for part in name.parts):
            try:
                found[f"{under}/{name}"] = file.read_bytes().decode()
            except UnicodeDecodeError:
                raise BadInputError(f"{file} is not UTF-8 text. Move it out of {folder}.") from None
    return found


def solver(python_tag: str, arch: str) -> list[Json]:
    """clingo's wheels for the Python that runs Spack; [] if there are none."""
    wheels = [
        wheel
        for wheel in pinned()["solver"]
        if wheel["file"].endswith("-any.whl")
        or (f"-{python_tag}-" in wheel["file"] and arch in wheel["file"])
    ]
    return wheels if any(wheel["name"] == "clingo" for wheel in wheels) else []


def archive(name: str, settings: Json) -> tuple[Artifact, str]:
    """Spack ("spack") or its packages ("packages"), and the URL."""
    source = settings["spack_archives"].get(name) or pinned()["archives"][name]
    return Artifact(source["url"].rpartition("/")[2], source["sha256"]), source["url"]


def site(probe: Json, stack: _stack.Stack, compiler: Json, mpi: Json | None) -> Json:
    """Only what the stack uses, so that another compiler or Python on a node changes no ID."""
    facts, choices = probe["facts"]["spack"], probe["spack"]
    python = _toolchain.python({"adopted_python": None, "pythons": facts["pythons"]}, stack.python)
    return spack_site.configuration(
        target="a64fx" if facts["fujitsu"] else probe["facts"]["arch"],
        compilers=[found for found in facts["compilers"] if found["cxx"] == compiler["cxx"]],
        pythons=[python] if python else [],
        mpi=mpi,
        gmake=facts["make"],
        fujitsu=facts["fujitsu"],
        module=choices["compiler_module"],
        variants=choices["variants"] + ("" if mpi else " ~mpi"),
    )
