"""What Spack is given: the recipes, the stack, and the pinned Spack with its solver."""

from __future__ import annotations

from pathlib import Path

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json, read_record
from fxstack._node.spack import spack_site
from fxstack._stacks import shipped, stacks

TOOLS = ("spack", "packages")


def pinned() -> Json:
    return read_record(shipped.ROOT / "spack_repo/spack.json")


def recipes(stack: stacks.Stack) -> dict[str, str]:
    """The part of a clone that Spack reads, with only this stack in it, and without src."""
    return {
        **texts(shipped.ROOT / "spack_repo/fxstack", "spack_repo/fxstack"),
        **{f"stacks/{stack.name}/{name}": _text(file) for name, file in stack.files().items()},
        "stacks/common.yaml": (stacks.SHIPPED / "common.yaml").read_text(encoding="utf-8"),
    }


def texts(folder: Path, under: str) -> dict[str, str]:
    return {f"{under}/{file.relative_to(folder)}": _text(file) for file in shipped.files_in(folder)}


def _text(file: Path) -> str:
    try:
        return file.read_bytes().decode()
    except UnicodeDecodeError:
        raise BadInputError(f"{file} is not UTF-8 text. Move it out of {file.parent}.") from None


def needs_fcc(stack: stacks.Stack) -> bool:
    return "target=a64fx" in (stack.folder / "spack.yaml").read_text(encoding="utf-8")


def compiles_tensorflow(stack: stacks.Stack, variants: str) -> bool:
    """As the recipes decide it: a stack that compiles its own NumPy has no wheel by default."""
    is_vendors = bool(stack.spack and "numpy" in stack.spack.packages)
    return not spack_site.takes_wheel(variants, by_default=not is_vendors)


def needs_clang(stack: stacks.Stack, variants: str) -> bool:
    return compiles_tensorflow(stack, variants) and not needs_fcc(stack)


def lacks_environment(stack: stacks.Stack) -> str:
    if (stack.folder / "spack.yaml").is_file():
        return ""
    return f"{stack.folder} has no spack.yaml. Copy a shipped stack's, and put this stack's name in it."


def solvers(arch: str) -> list[Json]:
    """clingo's wheels for every Python."""
    return [wheel for wheel in pinned()["solver"] if wheel["file"].endswith(("-any.whl", f"_{arch}.whl"))]


def solver(python_tag: str, arch: str) -> list[Json]:
    """clingo's wheels for the Python that runs Spack; [] if there are none."""
    wheels = [w for w in solvers(arch) if w["file"].endswith("-any.whl") or f"-{python_tag}-" in w["file"]]
    return wheels if any(wheel["name"] == "clingo" for wheel in wheels) else []


def archive(name: str, chosen: Json) -> tuple[Artifact, str]:
    """One of TOOLS, and its URL. `chosen` is as fxstack_spack_archives."""
    source = chosen.get(name) or pinned()["archives"][name]
    return Artifact(source["url"].rpartition("/")[2], source["sha256"]), source["url"]
