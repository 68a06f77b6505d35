"""Python packages of a stack. The builtin PythonPackage would take pip from outside the lock."""

import os
from pathlib import Path
from typing import Any, Dict, List, Sequence

from spack_repo.builtin.build_systems.generic import Package
from spack_repo.fxstack.build_systems.directives import LOCKED, stack_depends_on
from spack_repo.fxstack.build_systems.stack import StackPackage
from spack_repo.fxstack.logic import stacks

from spack.package import conflicts, run_after, test_part, working_dir

_ALONE = ("--no-index", "--no-deps", "--ignore-installed", "--no-build-isolation")


class StackPythonPackage(StackPackage, Package):
    """One that runs pip depends on fx-build-wheels, or has pip among its locked_files()."""

    stack_depends_on("fx-venv", type=("build", "run"))

    for _stack in stacks.every():
        for _arch in set(stacks.ARCHITECTURES) - set(_stack.platforms):
            conflicts(f"target={_arch}:", when=_stack.when, msg="the stack has no lock for it")

    import_modules: Sequence[str] = ()
    in_views = False  # a release finds these itself, and a view would mix their files with others'

    @run_after("install")
    def leave_views(self) -> None:
        if not self.in_views:
            self.keep_out_of_views()

    @property
    def venv(self) -> Any:
        return self.spec["fx-venv"].package

    @property
    def interpreter(self) -> Any:
        return self.venv.command

    def staged(self, pattern: str = "*") -> List[Path]:
        return sorted(Path(self.stage.source_path, LOCKED).glob(pattern))

    def pip_install(self, *targets: object, where: str = "") -> None:
        wheels = self.staged("pip-*.whl")
        pip = [f"{wheels[0]}/pip"] if wheels else ["-m", "pip"]
        options = [*_ALONE, "--no-cache-dir", "--no-warn-script-location", "--verbose"]
        variables = {"PIP_CONFIG_FILE": "/dev/null", "PYTHONNOUSERSITE": "1"}
        if "CC" in os.environ:
            # Else the compiler that built Python would link, with no rpaths and no page size.
            variables["LDSHARED"] = f"{os.environ['CC']} -pthread -shared"
        with working_dir(self.stage.source_path):
            self.interpreter(
                *pip,
                *("--isolated", "--disable-pip-version-check", "install", *options),
                where or f"--prefix={self.prefix}",
                *map(str, targets),
                extra_env=variables,
            )

    @property
    def test_environment(self) -> Dict[str, str]:
        packages = os.pathsep.join(self.venv.site_packages(self.spec))
        return {"NO_GCE_CHECK": "true", "PYTHONPATH": packages}

    def run_python(self, code: str) -> str:
        """For stand-alone tests."""
        output: str = self.interpreter("-c", code, output=str, extra_env=self.test_environment)
        return output

    def test_imports(self) -> None:
        """Import the package's modules"""
        for module in self.import_modules:
            with test_part(self, f"test_imports_{module}", purpose=f"import {module}"):
                self.run_python(f"import {module}")
