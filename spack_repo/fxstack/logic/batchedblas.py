"""BatchedBLAS as Fujitsu's TensorFlow links it: the library of its older generator."""

import shutil
from pathlib import Path
from typing import List

from fxstack._core.errors import FxstackError
from spack_repo.fxstack.logic import edits

GENERATOR = ("old/batched_blas.py", "data/batched_blas_data.csv")
GENERATED = "batched_blas_src"
LIBRARY = "libbatched_blas"
FCC_OPTIONS = ("-Kfast",)

_DROPPED_LINE = 16


def prepare_generator(source: Path) -> None:
    """It predates the tree: it copies its files from the top, and one of them is gone."""
    for file in (source / "include").iterdir():
        shutil.copy(str(file), str(source))
    edits.substitute(source / GENERATOR[0], r"^.*constants\.c.*\n", "")


def correct_header(source: Path) -> None:
    """The vendor drops this line by number; the archive's checksum keeps it the same line."""
    header = source / GENERATED / "batched_blas_common.h"
    lines = header.read_bytes().splitlines(keepends=True) if header.is_file() else []
    if len(lines) < _DROPPED_LINE:
        raise FxstackError(f"{header} has no line {_DROPPED_LINE}. Correct the recipe for it.")
    del lines[_DROPPED_LINE - 1]
    header.write_bytes(b"".join(lines))


def make_variables(cc: str, flags: List[str], blas_include: str) -> List[str]:
    """These override the generated Makefile's, which are for Intel's compiler and MKL."""
    return [f"CC={cc}", " ".join(["CCFLAG=-O3", *flags, "-D_CBLAS_", "-I./", f"-I{blas_include}"])]


def libraries(source: Path) -> List[Path]:
    found = sorted((source / GENERATED).glob(f"{LIBRARY}.*"))
    if not found:
        raise FxstackError(f"make left no {LIBRARY} in {source / GENERATED}. See its log above.")
    return found
