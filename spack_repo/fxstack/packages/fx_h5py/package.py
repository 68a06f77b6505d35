from pathlib import Path
from typing import Any

from spack_repo.fxstack.build_systems.directives import locked_version
from spack_repo.fxstack.build_systems.sdist import SdistPackage, compiled_depends_on

from spack.package import depends_on, license

_ROUND_TRIP = """
import h5py, numpy
weights = numpy.arange(1000, dtype="float32")
with h5py.File("weights.h5", "w") as file:
    file.create_dataset("layer/kernel", data=weights, compression="gzip")
    file.attrs["name"] = "dense"
with h5py.File("weights.h5", "r") as file:
    assert (file["layer/kernel"][:] == weights).all() and file.attrs["name"] == "dense"
"""


class FxH5py(SdistPackage):
    """HDF5 for Python, with which Keras saves models."""

    homepage = "https://www.h5py.org"

    license("BSD-3-Clause")

    locked_version("h5py")

    depends_on("hdf5 +hl +shared ~mpi")
    depends_on("hdf5@:1.10", when="@:2")  # 1.12 changed the calls that h5py 2 makes
    compiled_depends_on("fx-numpy")

    import_modules = ("h5py",)

    def install(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        # Without the version it loads the first libhdf5 that it finds, to ask.
        hdf5 = spec["hdf5"]
        variables = {"HDF5_DIR": str(hdf5.prefix), "HDF5_VERSION": str(hdf5.version.up_to(3))}
        self.compile_and_install(Path(self.stage.source_path), variables)

    def test_round_trip(self) -> None:
        """Write a compressed array and read it back"""
        self.run_python(_ROUND_TRIP)
