"""The Transformer and BERT: their entries in the catalog."""

from __future__ import annotations

from fxstack._samples.sample import Sample

SAMPLES: tuple[Sample, ...] = ()
