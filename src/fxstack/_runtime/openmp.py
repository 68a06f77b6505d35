"""Loading scikit-learn's OpenMP library while there is room for it.

libgomp needs a place in the block that glibc keeps for the thread-local data of libraries that are loaded
late. On aarch64, EL8's glibc gives that block away to any library that comes first, and TensorFlow's fill it.
"""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import sys


def bundled_libraries() -> list[str]:
    """Wheels bring their own copy, under a name of its own."""
    pattern = "scikit_learn.libs/libgomp*.so*"
    return [file for folder in sys.path for file in glob.glob(os.path.join(glob.escape(folder), pattern))]


def load_before_tensorflow() -> None:
    for file in bundled_libraries()[:1]:
        cores = os.sched_getaffinity(0)
        with contextlib.suppress(OSError):  # importing scikit-learn will say so
            ctypes.CDLL(file)
        # With OMP_PROC_BIND it binds this thread to one core, which all of TensorFlow's would inherit.
        os.sched_setaffinity(0, cores)
