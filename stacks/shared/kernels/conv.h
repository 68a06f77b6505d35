// 2-D convolution and its gradients, on NHWC images and HWIO filters as they lie.
// The padding, and the zeros that a stride puts into a gradient, are skipped, not multiplied.
#pragma once

#include "contraction.h"
#include "window.h"

namespace fxstack {

struct Conv {
  long batch;
  Window h, w;
  long groups, in, out;  // Channels of one group.

  long taps() const { return h.size * w.size; }
  long x_channels() const { return groups * in; }
  long y_channels() const { return groups * out; }
  long x_pixels() const { return batch * h.in * w.in; }
  long y_pixels() const { return batch * h.out * w.out; }
  bool padded() const { return h.padded() || w.padded(); }
  // Whether each pixel of y is a product with the same pixel of x.
  bool pointwise() const { return taps() == 1 && h.stride == 1 && w.stride == 1 && groups == 1 && !padded(); }
  std::optional<Contraction> as_product(const Axes& axes) const {
    return pointwise() ? plan_contraction(axes) : std::nullopt;
  }
};

// No size may be zero. `bias` may be null.
void conv_forward(Threads& threads, const Conv& s, const float* x, const float* filter, const float* bias,
                  float* y);
void conv_input_gradient(Threads& threads, const Conv& s, const float* dy, const float* filter, float* dx);
void conv_filter_gradient(Threads& threads, const Conv& s, const float* x, const float* dy, float* dfilter);

// TensorFlow does multiply the padding in these two, and zero times Inf or NaN is NaN. These add those NaNs.
void add_padding_nans_forward(Threads& threads, const Conv& s, const float* filter, float* y);
void add_padding_nans_filter_gradient(Threads& threads, const Conv& s, const float* dy, float* dfilter);

}  // namespace fxstack
