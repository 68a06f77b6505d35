from typing import Any

from spack_repo.builtin.build_systems.generic import Package
from spack_repo.fxstack.build_systems.stack import StackPackage

from spack.package import version


class FxPreflight(StackPackage, Package):
    """Checks that this host can build a release.

    It needs no other package, so Spack starts it first, before hours go into a compiler or an MPI.
    """

    homepage = "https://spack.readthedocs.io"
    has_code = False

    version("1")

    def install(self, spec: Any, prefix: Any) -> None:
        for release in spec.dependents():
            release.package.require_readiness()
        self.keep_out_of_views()  # which also leaves the file that Spack wants in each prefix

    def test_host(self) -> None:
        """Check this host again"""
        self.require_readiness()
