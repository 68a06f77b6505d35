from spack_repo.fxstack.build_systems.directives import pinned_version
from spack_repo.fxstack.build_systems.sample_source import SampleSourcePackage


class FxBertSource(SampleSourcePackage):
    """The checkout of TensorFlow's models that has the vendor's BERT."""

    pinned = ("bert",)
    pinned_version("bert")
