// Batch normalization and max pooling of NHWC images.
#include "batch_norm.h"
#include "ops_attributes.h"
#include "pool.h"
#include "vec.h"

namespace fxstack {
namespace {

// With fewer channels, TensorFlow's 128-bit vectors are no worse.
constexpr long kFewest = 8;

// Whether input `image` is worth taking, and inputs `begin` to `end` have one value for each of its channels.
bool has_channels(const Call& call, int image, int begin, int end) {
  const Shape x = call.shape(image);
  if (x.size() != 4 || !call.elements(image) || x[3] < kFewest) return false;
  for (int i = begin; i < end; ++i)
    if (call.shape(i) != Shape{x[3]}) return false;
  return true;
}

// running = (1 - share) running + share now
void update(float* out, long n, const float* running, float share, const float* now, float correction) {
  const Vec keep = splat(1 - share), take = splat(share * correction);
  if (share == 1) return map(out, n, [&](Vec v) { return take * v; }, now);
  map(out, n, [&](Vec old, Vec v) { return keep * old + take * v; }, running, now);
}

// Inputs: x, scale, offset, running mean and variance. Outputs: y, the new running mean and variance,
// the mean and variance for the gradient, and a scalar that only GPUs use.
Kernel batch_norm(const Node& node) {
  if (node.text("data_format") != "NHWC") return {};
  const float epsilon = node.real("epsilon"), share = node.real("exponential_avg_factor");
  return [=, training = node.flag("is_training")](Call& call) {
    if (!has_channels(call, 0, 1, 3)) return false;
    const bool fresh = training && share == 1 && call.shape(3) == Shape{0} && call.shape(4) == Shape{0};
    if (!fresh && !has_channels(call, 0, 3, 5)) return false;
    const long n = call.elements(1), rows = call.elements(0) / n;
    float* y = call.output(0, call.shape(0), {0});
    float *running_mean = call.output(1, {n}), *running_variance = call.output(2, {n});
    float *mean = call.output(3, {n}), *variance = call.output(4, {n});
    *call.output(5, {}) = 0;
    if (training) {
      moments(call, rows, n, call.floats(0), mean, variance);
      update(running_mean, n, call.floats(3), share, mean, 1);
      update(running_variance, n, call.floats(4), share, variance,
             static_cast<float>(rows) / std::max(1L, rows - 1));
    } else {
      for (float* out : {running_mean, mean}) copy(out, n, call.floats(3));
      for (float* out : {running_variance, variance}) copy(out, n, call.floats(4));
    }
    normalize(call, {rows, n, epsilon, call.floats(1), mean, variance}, call.floats(0), call.floats(2), y);
    return true;
  };
}

// Inputs: dy, x, scale, mean, variance. Outputs: dx, dscale, doffset and two empty ones.
Kernel batch_norm_gradient(const Node& node) {
  if (node.text("data_format") != "NHWC") return {};
  return [epsilon = node.real("epsilon"), training = node.flag("is_training")](Call& call) {
    if (!has_channels(call, 1, 2, 5) || call.shape(0) != call.shape(1)) return false;
    const long n = call.elements(2);
    const BatchNorm s{call.elements(0) / n, n, epsilon, call.floats(2), call.floats(3), call.floats(4)};
    float *dx = call.output(0, call.shape(0), {0}), *dscale = call.output(1, {n}),
          *doffset = call.output(2, {n});
    call.output(3, {0});
    call.output(4, {0});
    normalize_gradient(call, s, training, call.floats(1), call.floats(0), dx, dscale, doffset);
    return true;
  };
}

Kernel pooling(const Node& node, bool gradient) {
  const auto sliding = Sliding::of(node);
  const Shape size = node.integers("ksize");
  if (!sliding || sliding->padding == "EXPLICIT" || size.size() != 4 || size[0] != 1 || size[3] != 1)
    return {};
  return [=](Call& call) {
    if (!has_channels(call, 0, 0, 0)) return false;
    const Shape x = call.shape(0);
    const auto h = sliding->window(1, x[1], size[1]), w = sliding->window(2, x[2], size[2]);
    // The gradient keeps positions in a window as floats, which are exact up to 2^24.
    if (!h || !w || !h->out || !w->out || size[1] * size[2] > (1 << 24) / x[3]) return false;
    const Pool s{x[0], *h, *w, x[3]};
    const Shape y{x[0], h->out, w->out, x[3]};
    if (!gradient) {
      max_pool(call, s, call.floats(0), call.output(0, y));
      return true;
    }
    if (call.shape(1) != y || call.shape(2) != y) return false;
    max_pool_gradient(call, s, call.floats(0), call.floats(2), call.output(0, x));
    return true;
  };
}

}  // namespace

std::vector<Op> image_ops() {
  return {
      {"FusedBatchNormV3", batch_norm, {"T", "U"}},
      {"FusedBatchNormGradV3", batch_norm_gradient, {"T", "U"}},
      {"MaxPool", [](const Node& node) { return pooling(node, false); }},
      {"MaxPoolGrad", [](const Node& node) { return pooling(node, true); }},
  };
}

}  // namespace fxstack
