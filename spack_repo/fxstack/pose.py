"""python pose.py ARCH GLIBC SPACK ARGUMENT...: run Spack as on an EL8 node, to concretize only.

Spack and its recipes read the host: openjdk picks its archive by the processor, and the solver
runs each compiler to find its libc. Here they get the node's answers, and no compiler is run.
"""

import os
import platform
import runpy
import sys
import tempfile
from pathlib import Path


def pose(arch: str, glibc: str, settings: str) -> None:
    Path(settings, "os-release").write_text('ID="rhel"\nVERSION_ID="8.10"\n')
    os.environ["UNIXCONFDIR"] = settings
    platform.machine = lambda: arch

    from spack.vendor.archspec import cpu

    cpu.host = lambda: cpu.TARGETS[arch]

    import spack.main  # noqa: F401  # first, as Spack's modules import each other in circles
    from spack.compilers.libraries import CompilerPropertyDetector
    from spack.spec import Spec

    CompilerPropertyDetector.compiler_verbose_output = lambda _: ""
    CompilerPropertyDetector.default_libc = lambda _: Spec(f"glibc@={glibc}", external_path="/usr")


if __name__ == "__main__":
    arch, glibc, *sys.argv = sys.argv[1:]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parents[1] / "lib/spack")
    pose(arch, glibc, tempfile.mkdtemp())  # the caller deletes TMPDIR
    runpy.run_path(sys.argv[0], run_name="__main__")
