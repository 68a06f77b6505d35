"""Jobs that prove a release. The only code that imports TensorFlow."""

NAMES = ("allreduce", "fashion-mnist")
