// Conv2D, its fused form and its gradients. TensorFlow's CPU kernels refuse the gradients of dilated and
// grouped convolutions, so those are taken whatever their shape.
#include "conv.h"
#include "ops_attributes.h"
#include "vec.h"

namespace fxstack {
namespace {

// Whether a result with so few channels is better left to TensorFlow's 128-bit vectors.
bool is_thin(const Conv& s, long channels) { return channels < 3 && s.groups == 1 && !s.pointwise(); }

std::optional<Conv> conv_of(const Sliding& sliding, const Shape& x, const Shape& filter) {
  if (x.size() != 4 || filter.size() != 4 || x[0] < 0) return std::nullopt;
  if (filter[2] < 1 || filter[3] < 1 || x[3] < 1 || x[3] % filter[2] != 0) return std::nullopt;
  const long groups = x[3] / filter[2];
  const auto h = sliding.window(1, x[1], filter[0]), w = sliding.window(2, x[2], filter[1]);
  if (!h || !w || filter[3] % groups != 0) return std::nullopt;
  return Conv{x[0], *h, *w, groups, filter[2], filter[3] / groups};
}

Shape y_shape(const Conv& s) { return {s.batch, s.h.out, s.w.out, s.y_channels()}; }

Kernel forward(const Node& node, const std::optional<Fusion>& fusion) {
  const auto sliding = Sliding::of(node);
  if (!sliding || !fusion) return {};
  return [=](Call& call) {
    const auto s = conv_of(*sliding, call.shape(0), call.shape(1));
    if (!s || !call.elements(0) || !s->h.out || !s->w.out || is_thin(*s, s->out)) return false;
    if (!fusion->fits(call, s->y_channels())) return false;
    float* y = call.output(0, y_shape(*s));
    conv_forward(call, *s, call.floats(0), call.floats(1), fusion->bias(call), y);
    fusion->finish(call, y, s->y_pixels(), s->y_channels());
    return true;
  };
}

// Input `wanted`, 0 for the image or 1 for the filter, holds only the shape of the gradient to compute.
Kernel gradient(const Node& node, int wanted) {
  const auto sliding = Sliding::of(node);
  if (!sliding) return {};
  return [=](Call& call) {
    if (call.shape(wanted).size() != 1) return false;
    Shape shapes[2] = {call.shape(0), call.shape(1)};
    const Shape dy = call.shape(2);
    Shape& shape = shapes[wanted] = call.integers(wanted);
    if (wanted == 0 && shape.size() == 2 && dy.size() == 4 && shapes[1].size() == 4)
      shape = {dy[0], shape[0], shape[1], shapes[1][2]};
    const auto s = conv_of(*sliding, shapes[0], shapes[1]);
    if (!s || dy != y_shape(*s)) return false;
    if (is_thin(*s, wanted == 0 ? s->taps() * s->in : s->out) && !sliding->dilated()) return false;
    float* out = call.output(0, shape);
    if (!call.elements(2) || !s->x_pixels()) {
      fill(out, product(shape), 0);
    } else if (wanted == 0) {
      conv_input_gradient(call, *s, call.floats(2), call.floats(1), out);
    } else {
      conv_filter_gradient(call, *s, call.floats(0), call.floats(2), out);
    }
    return true;
  };
}

bool is_dilated(const Node& node) {
  const auto sliding = Sliding::of(node);
  return sliding && sliding->dilated();
}

}  // namespace

std::vector<Op> convolution_ops() {
  return {
      {"Conv2D", [](const Node& node) { return forward(node, Fusion{}); }},
      {"_FusedConv2D", [](const Node& node) { return forward(node, Fusion::of(node)); }},
      {"Conv2DBackpropInput", [](const Node& node) { return gradient(node, 0); }, {"T"}, {}, is_dilated},
      {"Conv2DBackpropFilter", [](const Node& node) { return gradient(node, 1); }, {"T"}, {}, is_dilated},
  };
}

}  // namespace fxstack
