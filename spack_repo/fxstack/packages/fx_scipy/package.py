import os
from pathlib import Path
from typing import Any

from spack_repo.fxstack.build_systems.directives import locked_version
from spack_repo.fxstack.build_systems.sdist import SdistPackage, compiled_depends_on
from spack_repo.fxstack.logic import scipy

from spack.package import depends_on, license, requires, working_dir

_LINEAR_ALGEBRA = """
import numpy, scipy.linalg
from scipy.linalg import blas
matrix = numpy.array([[2., 1.], [1., 2.]])
assert numpy.allclose(blas.dgemm(1, matrix, matrix), [[5, 4], [4, 5]])
assert numpy.allclose(scipy.linalg.eigvalsh(matrix), [1, 3])
assert blas.sdot([1, 2], [3, 4]) == 11 and blas.zdotc([1j, 2], [3, 4]) == 8 - 3j
"""
_FORTRAN_AND_CXX = """
import numpy, scipy.fft, scipy.integrate, scipy.sparse.linalg
assert numpy.isclose(scipy.integrate.quad(numpy.sin, 0, numpy.pi)[0], 2)
diagonal = scipy.sparse.diags(numpy.arange(1., 21.))
assert numpy.isclose(scipy.sparse.linalg.eigsh(diagonal, k=1)[0][0], 20)
assert numpy.allclose(scipy.fft.fft([1, 0, 0, 0]), 1)
"""


class FxScipy(SdistPackage):
    """SciPy as Fujitsu builds it: on SSL2 if fcc compiles it, and with gfortran."""

    homepage = "https://scipy.org"

    license("BSD-3-Clause")

    locked_version("scipy")

    depends_on("cxx", type="build")
    depends_on("fortran", type="build")
    depends_on("blas")
    depends_on("lapack")
    compiled_depends_on("fx-numpy")

    requires(
        "%fortran=gcc",
        msg="this NumPy's build tools do not know frt. Install gfortran (gcc-gfortran) and run "
        "stacks/configure again",
    )
    requires(
        "^[virtuals=blas,lapack] fujitsu-ssl2",
        when="%fj",
        msg="with fcc, SciPy's BLAS and LAPACK are SSL2",
    )

    gib_per_job = 2  # sparsetools
    import_modules = ("scipy.ndimage", "scipy.optimize", "scipy.signal", "scipy.stats")

    def install(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        source = Path(self.stage.source_path)
        blas, lapack = list(spec["blas"].libs), list(spec["lapack"].libs)
        (source / "site.cfg").write_text(scipy.site_cfg(blas, lapack))
        variables = scipy.environment(spec["fortran"].version[0], self.jobs, dict(os.environ))
        with working_dir(str(source)):
            found = self.interpreter("-c", scipy.PROBE, output=str, extra_env=variables)
        scipy.check_probe(found, [*lapack, *blas])
        self.compile_and_install(source, variables)

    def test_linear_algebra(self) -> None:
        """Call BLAS and LAPACK, with real and complex return values"""
        self.run_python(_LINEAR_ALGEBRA)

    def test_fortran_and_cxx(self) -> None:
        """Call QUADPACK, ARPACK and pocketfft"""
        self.run_python(_FORTRAN_AND_CXX)
