"""Horovod's build settings under Spack: those of the wheel provider, and fcc's differences."""

import shlex
from pathlib import Path
from typing import Dict, Optional

from fxstack._core.files import Json
from fxstack._node.build import horovod

FCC_OPTIONS = ("-Kfast",)


def prepare(
    source: Path, work: Path, compiler: Json, mpi: Optional[Json], jobs: int, gloo: bool
) -> Dict[str, str]:
    """Write the files that the build reads, and return its environment."""
    horovod.add_package(source, horovod.additions())
    if mpi:
        horovod.find_mpi_file(source).write_text(horovod.find_mpi(mpi), encoding="utf-8")
    (work / "settings.cmake").write_text(horovod._CMAKE_SETTINGS, encoding="utf-8")
    variables = horovod.build_environment(work, compiler, mpi, jobs)
    if not horovod.uses_cmake(source):
        variables.update(horovod.distutils_environment(mpi, shlex.split(variables["CXXFLAGS"])))
    if not gloo:
        variables["HOROVOD_WITHOUT_GLOO"] = variables.pop("HOROVOD_WITH_GLOO")
    return variables
