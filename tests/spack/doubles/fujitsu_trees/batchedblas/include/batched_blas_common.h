#ifndef BATCHED_BLAS_COMMON_H
#define BATCHED_BLAS_COMMON_H

#ifdef _CBLAS_
#include <cblas.h>
#else
#include <mkl.h>
#endif

#ifndef _OPENMP
#error A batch is shared among OpenMP threads
#endif

void cblas_sgemm_batch(int count, const float *a, const float *b, float *c);

#error The vendor deletes line 16
#endif
