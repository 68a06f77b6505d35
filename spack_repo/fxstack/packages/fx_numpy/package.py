from pathlib import Path
from typing import Any

from spack_repo.fxstack.build_systems.directives import locked_version
from spack_repo.fxstack.build_systems.sdist import SdistPackage

from spack.package import license

_SOLVE = """
import numpy
assert numpy.allclose(numpy.linalg.solve([[3, 1], [1, 2]], [9, 8]), [2, 3])
assert numpy.allclose(numpy.fft.fft([1, 0, 0, 0]), 1)
assert 0 <= numpy.random.default_rng(0).random() < 1
"""
_IEEE = """
import numpy
values = numpy.array([1, numpy.nan, numpy.inf])
assert numpy.isnan(values).tolist() == [False, True, False]
assert numpy.isnan(values.max()) and numpy.nanmax(values) == numpy.inf
assert numpy.float64(5e-324) * 2 > 0
"""


class FxNumpy(SdistPackage):
    """NumPy with its own linear algebra and no BLAS, as in Fujitsu's build."""

    homepage = "https://numpy.org"

    license("BSD-3-Clause")

    locked_version("numpy")

    import_modules = ("numpy", "numpy.distutils", "numpy.f2py")

    def install(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        # Without the empty lists it takes whichever BLAS the build host has.
        no_blas = {"NPY_BLAS_ORDER": "", "NPY_LAPACK_ORDER": ""}
        variables = {**no_blas, "NPY_NUM_BUILD_JOBS": str(self.jobs)}
        self.compile_and_install(Path(self.stage.source_path), variables)

    def test_solve(self) -> None:
        """Solve a linear system and transform a signal"""
        self.run_python(_SOLVE)

    def test_ieee_754(self) -> None:
        """Check NaN and subnormal numbers, which -Kfast would break"""
        self.run_python(_IEEE)
