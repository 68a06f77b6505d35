import os
from pathlib import Path
from typing import Any, List

from spack_repo.builtin.build_systems.generic import Package
from spack_repo.fxstack.build_systems.stack import StackPackage
from spack_repo.fxstack.logic import stacks

from spack.package import Executable, depends_on, requires, variant, version


class FxVenv(StackPackage, Package):
    """The Python that a stack's packages are built for, as an empty virtual environment.

    The builtin python-venv takes only the builtin python, and puts each package on PYTHONPATH.
    """

    homepage = "https://docs.python.org/3/library/venv.html"
    has_code = False

    version("1")

    variant(
        "own_python",
        default=False,
        sticky=True,
        description="Take fx-python, at the stack's exact version, for Spack's own python",
    )

    for _stack in stacks.every():
        _version = _stack.settings["python"]["version"]
        if _stack.is_vendors:
            requires("+own_python", when=_stack.when, msg="its Python is the one linked to SSL2")
        for _choice, _name in (("+own_python", "fx-python"), ("~own_python", "python")):
            depends_on(
                f"{_name}@{_version}", when=f"{_stack.when} {_choice}", type=("build", "run")
            )

    @property
    def python(self) -> Any:
        return self.spec["fx-python" if self.spec.satisfies("+own_python") else "python"]

    @property
    def command(self) -> Any:
        return Executable(self.prefix.bin.python3)

    @property
    def platlib(self) -> str:
        """Where compiled packages go, below a prefix. On EL8 that is not where the others go."""
        code = "import sysconfig; print(sysconfig.get_path('platlib'))"
        folder: str = self.command("-Ic", code, output=str).strip()
        return os.path.relpath(folder, self.prefix)

    def install(self, spec: Any, prefix: Any) -> None:
        self.python.command("-I", "-m", "venv", "--without-pip", prefix)

    def site_packages(self, dependent: Any) -> List[str]:
        """Those of each package that `dependent` imports when it is built or tested."""
        direct = dependent.dependencies(deptype=("build", "run"))
        needed = [dependent, *(each for one in direct for each in one.traverse(deptype="run"))]
        prefixes = dict.fromkeys(Path(s.prefix) for s in needed if s.dependencies(self.name))
        return [
            str(found) for p in prefixes for found in sorted(p.glob("lib*/python*/site-packages"))
        ]

    def setup_dependent_build_environment(self, env: Any, dependent_spec: Any) -> None:
        env.set_path("PYTHONPATH", self.site_packages(dependent_spec))

    def test_starts(self) -> None:
        """Start Python, and see that it is in this environment"""
        if self.command("-Ic", "import sys; print(sys.prefix)", output=str).strip() != self.prefix:
            raise RuntimeError("Python did not find its virtual environment")
