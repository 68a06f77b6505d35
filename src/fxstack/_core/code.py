"""fxstack's own source files, as a release holds them and as a node is sent them."""

import functools
import re
from pathlib import Path
from typing import Dict, Iterable, List, Set

PACKAGE = Path(__file__).resolve().parents[1]
HOROVOD_ADDITIONS = "_runtime/horovod"  # copied into Horovod, and never imported from fxstack
_NOT_IN_A_RELEASE = ("fxstack._stacks.stacks",)  # `doctor` reads a stack only on a host with no release
_RELEASE_DATA = ("_runtime/accept/manual_figures.yml", "_stacks/datasets.yml")
# Parsing would take twenty times longer, and this runs for every call to a node.
_IMPORT = re.compile(r"(?m)^ *from (fxstack[\w.]*) import (?:\(([^)]*)\)|(.*))")


def sources(*patterns: str) -> Dict[str, str]:
    """The text of the files that match, by their paths. Cache keys depend on it, so none may be missing."""
    files: Set[Path] = set()
    for pattern in patterns:
        matches = list(PACKAGE.glob(pattern))
        if not matches:
            raise FileNotFoundError(f"{PACKAGE} has no {pattern}. Install fxstack again")
        files.update(matches)
    return {f"fxstack/{file.relative_to(PACKAGE)}": _text(file) for file in sorted(files)}


def horovod_additions() -> Dict[str, str]:
    return sources(f"{HOROVOD_ADDITIONS}/**/*.py", f"{HOROVOD_ADDITIONS}/*.h")


def with_imports(modules: Iterable[str], without: Iterable[str] = ()) -> Dict[str, str]:
    """As `sources`, for these modules and all of fxstack's that they import."""
    pending, seen, found = list(modules), set(without), {}
    while pending:
        module = pending.pop()
        if module and module not in seen:
            seen.add(module)
            file = _file(module)
            found[f"fxstack/{file.relative_to(PACKAGE)}"] = _text(file)
            pending += [module.rpartition(".")[0], *imported_by(_text(file))]
    return dict(sorted(found.items()))


def imported_by(text: str) -> List[str]:
    """The modules of fxstack that this Python code imports, also inside functions."""
    modules = []
    for package, in_brackets, on_the_line in _IMPORT.findall(text):
        names = re.findall(r"(?:^|,)\s*(\w+)", re.sub("#.*", "", in_brackets or on_the_line))
        inside = [f"{package}.{name}" for name in names]
        modules += [package, *(module for module in inside if _file(module).is_file())]
    return modules


def of_release() -> Dict[str, str]:
    """The code that runs in a release. The samples and the launcher start their modules by name."""
    files = [
        file for file in PACKAGE.glob("_runtime/**/*.py") if PACKAGE / HOROVOD_ADDITIONS not in file.parents
    ]
    runtime = [".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts) for file in files]
    modules = ["fxstack.__main__", "fxstack.kernels", *runtime]
    return {**with_imports(modules, without=_NOT_IN_A_RELEASE), **sources(*_RELEASE_DATA)}


def _file(module: str) -> Path:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@functools.lru_cache(maxsize=None)
def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8")
