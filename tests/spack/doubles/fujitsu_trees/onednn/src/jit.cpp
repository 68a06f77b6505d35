#include <cblas.h>

#ifndef _OPENMP
#error The vendor compiles with -Kopenmp
#endif

int translate();

extern "C" int through_every_library() {
    const double x[] = {1, 2, 3};
    return translate() + cblas_ddot(3, x, 1, x, 1);
}
