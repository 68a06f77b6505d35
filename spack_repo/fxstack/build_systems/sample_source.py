"""A sample's checkout as a package, since Spack keeps no commit of a resource in its lock."""

from pathlib import Path
from typing import Any

from spack_repo.builtin.build_systems.generic import Package
from spack_repo.fxstack.build_systems.stack import StackPackage
from spack_repo.fxstack.logic import samples

from spack.package import license


class SampleSourcePackage(StackPackage, Package):
    """`pinned` names the sample."""

    homepage = "https://github.com/tensorflow/models"
    git = f"{homepage}.git"  # Spack wants one here, though it takes the version's

    license("Apache-2.0")

    def install(self, spec: Any, prefix: Any) -> None:
        samples.copy(self.pinned[0], Path(self.stage.source_path), Path(prefix))

    def test_programs(self) -> None:
        """Find each of the sample's programs"""
        samples.require_whole(self.pinned[0], Path(self.prefix))
