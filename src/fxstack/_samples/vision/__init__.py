"""ResNet-50 and Mask R-CNN: their entries in the catalog."""

from __future__ import annotations

from fxstack._samples.sample import Sample

SAMPLES: tuple[Sample, ...] = ()
