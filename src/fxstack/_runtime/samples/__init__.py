"""Jobs that prove a release or teach its use. The only code that imports TensorFlow.

`catalog`, `parameters`, `job`, `launcher`, `idx`, `output` and `progress` do without it, so that bad input is
refused at once.
"""

from fxstack._runtime.samples.catalog import CHECKS, PREPARATIONS, SAMPLES

NAMES = (*CHECKS, *SAMPLES, *PREPARATIONS)
