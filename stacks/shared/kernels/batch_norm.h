// Batch normalization of a matrix with one column for each channel.
#pragma once

#include "threads.h"

namespace fxstack {

struct BatchNorm {
  long rows, channels;
  float epsilon;
  const float *scale, *mean, *variance;
};

// The mean of each channel, and the mean square of the distance from it.
void moments(Threads& threads, long rows, long channels, const float* x, float* mean, float* variance);

// `y` may be `x`.
void normalize(Threads& threads, const BatchNorm& s, const float* x, const float* offset, float* y);

// In training, the mean and variance are those of x and so have gradients too. `dx` may be `dy`.
void normalize_gradient(Threads& threads, const BatchNorm& s, bool training, const float* x, const float* dy,
                        float* dx, float* dscale, float* doffset);

}  // namespace fxstack
