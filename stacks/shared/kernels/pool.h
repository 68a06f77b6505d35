// Max pooling of NHWC images. Every window must touch the image.
#pragma once

#include "window.h"

namespace fxstack {

struct Pool {
  long batch;
  Window h, w;
  long channels;
};

// Treats NaN as TensorFlow does on the same processor. On x86_64 that ignores it. On Arm it gives NaN, except
// in those channels of a pixel that do not fill an aligned group of four floats of y.
void max_pool(Threads& threads, const Pool& s, const float* x, float* y);
// Of equal values in a window, the first gets the gradient.
void max_pool_gradient(Threads& threads, const Pool& s, const float* x, const float* dy, float* dx);

}  // namespace fxstack
