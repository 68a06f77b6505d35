"""The other Python packages of a Spack environment that holds a release.

They are on PYTHONPATH there, so each takes the place of the release's copy, whole.
"""

import os
from pathlib import Path
from typing import Any, List, Set

import spack.environment
from spack.package import Executable, InstallError

_COMPILED_TOGETHER = ("py-tensorflow", "py-horovod")


def require_fit(release: Any) -> None:
    """Spack's solver cannot see this conflict, as the stack's locked packages are no specs."""
    others = _others()
    problems = [_clash(release, other) for other in others]
    if others and not any(problems):
        problems = sorted(_unmet(release, others) - _unmet(release, []))
    if any(problems):
        raise InstallError(
            "\n  ".join(
                [
                    f"This environment's Python packages conflict with {release.name}:",
                    *filter(None, problems),
                ]
            )
            + "\nConstrain or remove them in spack.yaml, or give them an environment of their own."
        )


def _others() -> List[Any]:
    environment = spack.environment.active_environment()
    roots = environment.concrete_roots() if environment else []
    specs = {s.dag_hash(): s for root in roots for s in root.traverse(deptype=("link", "run"))}
    return [s for s in specs.values() if s.dependencies("python-venv") and s.installed]


def _clash(release: Any, other: Any) -> str:
    ours, theirs = release["fx-venv"].package.python, other["python"]
    if other.name in _COMPILED_TOGETHER:
        return (
            f"{other.name} would replace the release's own, which was built with the rest of it."
        )
    if ours.dag_hash() != theirs.dag_hash():
        names = [python.format("{name}@{version}/{hash:7}") for python in (theirs, ours)]
        return f"{other.name} is for {names[0]}, and the release for {names[1]}."
    return ""


def _unmet(release: Any, others: List[Any]) -> Set[str]:
    """What pip finds wrong with the release when `others` come before it."""
    folders = [str(f) for s in others for f in Path(s.prefix).glob("lib*/python*/site-packages")]
    said = Executable(release.prefix.bin.python)(
        *("-s", "-m", "pip", "--isolated", "--disable-pip-version-check", "check"),
        extra_env={"PYTHONPATH": os.pathsep.join(folders)},
        output=str,
        ignore_errors=1,
    )
    return {line for line in said.splitlines() if "but you have" in line}
