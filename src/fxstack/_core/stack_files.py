"""Finding a file that a stack.yml names. Both providers must agree on it."""

from pathlib import Path


def locate(stack: Path, name: str, shipped_stacks: Path) -> Path:
    """`shared/...` is fxstack's own, unless the stack has its copy of it, as one from a bundle has."""
    is_shared = Path(name).parts[:1] == ("shared",) and not (stack / name).exists()
    return (shipped_stacks if is_shared else stack) / name
