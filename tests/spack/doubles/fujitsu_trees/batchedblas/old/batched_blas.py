"""Has the faults that the vendor's scripts correct in BatchedBLAS's older generator."""

import shutil
import sys
from pathlib import Path

ROUTINE = """#include "batched_blas_common.h"

void cblas_NAME_batch(int count, const float *a, const float *b, float *c) {
#pragma omp parallel for
    for (int i = 0; i < count; i++)
        cblas_NAME(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, 1, a + i, 1, b + i, 1, 0, c + i, 1);
}
"""
MAKEFILE = """CC=icc
CCFLAG=-O3 -xHost -qopenmp -I./
libbatched_blas.a: routine.o
\tar r $@ $^
.c.o:
\t$(CC) $(CCFLAG) -c $<
"""

folder = Path("batched_blas_src")
folder.mkdir(exist_ok=True)
(folder / "routine.c").write_text(ROUTINE.replace("NAME", Path(sys.argv[1]).read_text().strip()))
(folder / "Makefile").write_text(MAKEFILE)
shutil.copy("./batched_blas_common.h", folder)
shutil.copy("./constants.c", folder)
