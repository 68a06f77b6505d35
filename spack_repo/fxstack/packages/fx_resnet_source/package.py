from spack_repo.fxstack.build_systems.directives import pinned_version
from spack_repo.fxstack.build_systems.sample_source import SampleSourcePackage


class FxResnetSource(SampleSourcePackage):
    """The checkout of TensorFlow's models that has the vendor's ResNet."""

    pinned = ("resnet",)
    pinned_version("resnet")
