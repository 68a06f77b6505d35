from spack_repo.fxstack.build_systems.directives import pinned_version
from spack_repo.fxstack.build_systems.sample_source import SampleSourcePackage


class FxMaskRcnnSource(SampleSourcePackage):
    """The checkout of TensorFlow's models that has the vendor's Mask R-CNN."""

    pinned = ("mask-rcnn",)
    pinned_version("mask-rcnn")
