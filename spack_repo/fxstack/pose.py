"""python pose.py ARCH FOLDER SPACK ARGUMENT...: run Spack as on a node, to concretize only.

Spack and its recipes read the host: openjdk picks its archive by the processor. Here they get the
node's, and the os-release in FOLDER.
"""

import os
import platform
import runpy
import sys

if __name__ == "__main__":
    arch, os.environ["UNIXCONFDIR"], *sys.argv = sys.argv[1:]
    platform.machine = lambda: arch
    del sys.path[0]  # this folder
    runpy.run_path(sys.argv[0], run_name="__main__")
