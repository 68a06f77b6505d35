"""Python packages of a stack. The builtin PythonPackage would take pip from outside the lock."""

from pathlib import Path
from typing import Any, List

from spack_repo.builtin.build_systems.generic import Package
from spack_repo.builtin.build_systems.python import PythonExtension
from spack_repo.fxstack.build_systems.directives import LOCKED
from spack_repo.fxstack.build_systems.stack import StackPackage
from spack_repo.fxstack.logic import stacks

from spack.package import conflicts, depends_on, extends, working_dir

_ALONE = ("--no-index", "--no-deps", "--ignore-installed", "--no-build-isolation")


class StackPythonPackage(StackPackage, Package, PythonExtension):
    """One that runs pip depends on fx-build-wheels, or has pip among its locked_files()."""

    extends("python")

    for _stack in stacks.every():
        depends_on(f"python@{_stack.settings['python']['version']}", when=_stack.when)
        for _arch in set(stacks.ARCHITECTURES) - set(_stack.platforms):
            conflicts(f"target={_arch}:", when=_stack.when, msg="the stack has no lock for it")

    @property
    def interpreter(self) -> Any:
        return self.spec["python-venv"].command

    def staged(self, pattern: str = "*") -> List[Path]:
        return sorted(Path(self.stage.source_path, LOCKED).glob(pattern))

    def pip_install(self, *targets: object, where: str = "") -> None:
        wheels = self.staged("pip-*.whl")
        pip = [f"{wheels[0]}/pip"] if wheels else ["-m", "pip"]
        options = [*_ALONE, "--no-cache-dir", "--no-warn-script-location", "--verbose"]
        with working_dir(self.stage.source_path):
            self.interpreter(
                *pip,
                *("--isolated", "--disable-pip-version-check", "install", *options),
                where or f"--prefix={self.prefix}",
                *map(str, targets),
                extra_env={"PIP_CONFIG_FILE": "/dev/null", "PYTHONNOUSERSITE": "1"},
            )

    def run_python(self, code: str) -> str:
        """For stand-alone tests."""
        output: str = self.interpreter("-c", code, output=str, extra_env={"NO_GCE_CHECK": "true"})
        return output
