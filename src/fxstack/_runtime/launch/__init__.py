"""`fxstack run`: one command on many ranks.

mpirun, srun or horovodrun starts a wrapper for each rank (`rank`). The wrappers call the `fxstack run` that
started them (`attempt`), which lays the ranks out, lets them go, and takes their output and their endings.
"""

from fxstack._runtime.launch.allocation import spans_nodes

__all__ = ["spans_nodes"]
