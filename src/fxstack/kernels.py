"""fxstack's CPU kernels, from a program. A deployment has already chosen, so most programs need none of this.

See docs/kernels.md. Importing this module does not import TensorFlow.
"""

from fxstack._runtime.kernels import KernelsError, loading
from fxstack._runtime.kernels.choice import Status

__all__ = ["KernelsError", "Status", "enable", "status"]


def enable() -> None:
    """Use fxstack's kernels in this process and those that it starts, whatever was chosen.

    Call it before TensorFlow is imported; afterwards it works only if oneDNN is off. Where they cannot be
    used, it raises KernelsError and changes nothing.
    """
    loading.enable()


def status() -> Status:
    """What TensorFlow runs in this process, or will run once it is imported, and why."""
    return loading.status()
