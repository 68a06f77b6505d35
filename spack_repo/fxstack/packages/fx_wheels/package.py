from typing import Any

from fxstack._core.prefix import SAMPLE_CODE
from fxstack._node.release.install import by_folder
from spack_repo.fxstack.build_systems.directives import local_version, locked_files
from spack_repo.fxstack.build_systems.python import StackPythonPackage
from spack_repo.fxstack.logic import stacks


def _runs(entry: Any) -> bool:
    return bool(entry["use"] == "run" and entry["name"] not in stacks.TENSORFLOW_WHEELS)


class FxWheels(StackPythonPackage):
    """The wheels that a stack's lock lists for run time and the samples, all but TensorFlow's."""

    homepage = "https://packaging.python.org/en/latest/specifications/binary-distribution-format"

    local_version({stack.name: "1" for stack in stacks.every()})
    locked_files(lambda entry: _runs(entry) or entry["use"] == "sample" or entry["name"] == "pip")

    import_modules = ("absl", "google.protobuf", "six")

    def install(self, spec: Any, prefix: Any) -> None:
        locked, staged = (
            self.stack.locked(self.family),
            {wheel.name: wheel for wheel in self.staged()},
        )
        self.pip_install(*(staged[entry["file"]] for entry in locked if _runs(entry)))
        samples = [entry for entry in locked if entry["use"] == "sample"]
        for folder, some in by_folder(samples).items():
            wheels = [staged[entry["file"]] for entry in some]
            self.pip_install(*wheels, where=f"--target={prefix}/{SAMPLE_CODE}/{folder}")
