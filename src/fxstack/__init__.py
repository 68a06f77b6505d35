"""TensorFlow and Horovod for A64FX clusters.

The interface is the `fxstack` command. Every module whose name starts with `_` is private.
"""

__version__ = "0.1.0"
