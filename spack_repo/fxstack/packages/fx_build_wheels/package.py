from typing import Any

from spack_repo.fxstack.build_systems.directives import local_version, locked_files
from spack_repo.fxstack.build_systems.python import StackPythonPackage
from spack_repo.fxstack.logic import stacks

_ALWAYS = ("packaging", "pip", "setuptools", "wheel")  # a lock may list them for run time


class FxBuildWheels(StackPythonPackage):
    """The build tools in a stack's lock: pip, setuptools, CMake and the like."""

    homepage = "https://packaging.python.org/en/latest/specifications/binary-distribution-format"

    local_version({stack.name: "1" for stack in stacks.every()})
    locked_files(
        lambda entry: (
            entry["name"] != "uv"
            and entry["use"] != "source"
            and (entry["use"] == "build" or entry["name"] in _ALWAYS)
        )
    )

    import_modules = ("pip", "setuptools", "wheel")

    def install(self, spec: Any, prefix: Any) -> None:
        self.pip_install(*self.staged())
