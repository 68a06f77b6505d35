"""How SciPy's numpy.distutils build is told of its BLAS, LAPACK and gfortran."""

import os
import shlex
from pathlib import Path
from typing import Dict, List, Sequence

from fxstack._core.errors import FxstackError

# Prints the libraries that the build is about to take.
PROBE = (
    "from numpy.distutils.system_info import get_info as info; "
    "print(); print('libraries:', *info('lapack_opt').get('libraries', []))"
)


def library_names(files: Sequence[str]) -> List[str]:
    """Of the shared libraries if any is: numpy.distutils finds no list that mixes the kinds."""
    names = [Path(file).name for file in files]
    shared = [name for name in names if ".so" in name]
    return list(dict.fromkeys(name[len("lib") :].split(".")[0] for name in shared or names))


def site_cfg(blas: Sequence[str], lapack: Sequence[str]) -> str:
    """From library files in link order. SSL2's are followed by its Fortran and OpenMP runtimes."""
    lines = []
    for section, files in (("blas", blas), ("lapack", lapack)):
        folders = dict.fromkeys(os.path.dirname(file) for file in files)
        archives = [file for file in files if file.endswith(".a")]
        lines += [
            f"[{section}]",
            f"libraries = {', '.join(library_names(files))}",
            f"library_dirs = {os.pathsep.join(folders)}",
            f"extra_link_args = {' '.join(map(shlex.quote, archives))}",
        ]
    return "\n".join(lines).replace("%", "%%") + "\n"


def environment(gfortran_major: int, jobs: int, inherited: Dict[str, str]) -> Dict[str, str]:
    # gfortran 10 made errors of the mismatched arguments that ARPACK and others rely on.
    lenient = ["-fallow-argument-mismatch"] if gfortran_major >= 10 else []
    return {
        "NPY_BLAS_ORDER": "blas",  # site.cfg's sections, and no search for MKL or OpenBLAS
        "NPY_LAPACK_ORDER": "lapack",
        "NPY_NUM_BUILD_JOBS": str(jobs),
        "F90": inherited["FC"],
        "FFLAGS": " ".join([*lenient, *inherited.get("FFLAGS", "").split()]),
    }


def check_probe(output: str, files: Sequence[str]) -> None:
    """If a trial link with ours fails, numpy.distutils silently falls back on any libblas."""
    found, wanted = set(output.rpartition("libraries:")[2].split()), set(library_names(files))
    if found != wanted:
        raise FxstackError(
            f"SciPy would link {', '.join(sorted(found)) or 'no BLAS'}, not "
            f"{', '.join(sorted(wanted))}. Check that a C program links with those."
        )
