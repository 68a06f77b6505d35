"""Instructions for a training step on an emulated A64FX: `python -m benchmarks.kernels --help`."""
