// Ops that compute each element from the same element of their inputs, with broadcasting.
#include "axes.h"
#include "op.h"
#include "reduce.h"
#include "vec_math.h"

namespace fxstack {
namespace {

// Below these, in all and in a row, TensorFlow's kernel is as cheap.
constexpr long kFewest = 256, kShortest = 8;

template <class F>
Op unary(const char* name, F f, long cost = 1) {
  const Kernel kernel = [=](Call& call) {
    if (call.elements(0) < kFewest) return false;
    const float* x = call.floats(0);
    float* y = call.output(0, call.shape(0), {0});
    for_ranges(call, call.elements(0), cost,
               [=](long begin, long end) { map(y + begin, end - begin, f, x + begin); });
    return true;
  };
  return {name, [=](const Node&) { return kernel; }};
}

// Gives the result's shape and how to walk it, or false if the shapes do not broadcast.
bool broadcast(Shape a, Shape b, Shape& shape, Axes& axes) {
  const size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  shape.resize(rank);
  axes.resize(rank);
  long in_a = 1, in_b = 1, in_c = 1;
  for (size_t i = rank; i--; in_a *= a[i], in_b *= b[i]) {
    if (a[i] != b[i] && a[i] != 1 && b[i] != 1) return false;
    shape[i] = std::max(a[i], b[i]);
    axes[i] = {shape[i], a[i] == 1 ? 0 : in_a, b[i] == 1 ? 0 : in_b, in_c};
    if (__builtin_mul_overflow(in_c, shape[i], &in_c)) return false;
  }
  axes = merged(axes);
  return true;
}

template <class F>
bool run_binary(Call& call, F f) {
  if (!call.elements(0) || !call.elements(1) || std::max(call.elements(0), call.elements(1)) < kFewest)
    return false;
  Shape shape;
  Axes axes;
  if (!broadcast(call.shape(0), call.shape(1), shape, axes) || axes.back().size < kShortest) return false;
  const float *a = call.floats(0), *b = call.floats(1);
  float* c = call.output(0, shape, {0, 1});
  for_rows(call, std::move(axes), [=](Offsets at, Axis rows, Axis columns) {
    const auto each_row = [&](auto left, auto right) FX_LAMBDA {
      const float *x = a + at.a, *y = b + at.b;
      float* z = c + at.c;
      for (long i = rows.size; i--; x += rows.a, y += rows.b, z += rows.c)
        map(z, columns.size, f, left(x), right(y));
    };
    const auto along = [](const float* p) { return p; };
    const auto repeat = [](const float* p) { return Repeated{splat(*p)}; };
    if (!columns.a) return each_row(repeat, along);
    if (!columns.b) return each_row(along, repeat);
    each_row(along, along);
  });
  return true;
}

template <class F>
Op binary(const char* name, F f) {
  return {name, [=](const Node&) -> Kernel { return [=](Call& call) { return run_binary(call, f); }; }};
}

// The gradients of activations do not broadcast.
template <class F>
Op alike(const char* name, F f) {
  const Kernel kernel = [=](Call& call) { return call.shape(0) == call.shape(1) && run_binary(call, f); };
  return {name, [=](const Node&) { return kernel; }};
}

const auto add = [](Vec a, Vec b) { return a + b; };
const auto subtract = [](Vec a, Vec b) { return a - b; };

Kernel bias_add(const Node& node) {
  if (node.text("data_format") != "NHWC") return {};
  return [](Call& call) {
    const Shape x = call.shape(0);
    return x.size() >= 2 && call.shape(1) == Shape{x.back()} && run_binary(call, add);
  };
}

bool add_n(Call& call) {
  const int count = call.inputs();
  if (count < 2 || call.elements(0) < kFewest) return false;
  const Shape shape = call.shape(0);
  std::vector<const float*> x(count);
  for (int i = 0; i < count; ++i) {
    if (call.shape(i) != shape) return false;
    x[i] = call.floats(i);
  }
  sum_arrays(call, call.elements(0), x, call.output(0, shape, {0, 1}));
  return true;
}

// Only the square and the cube, as in GELU and its gradient.
bool small_power(Call& call) {
  if (call.elements(1) != 1) return false;
  if (*call.floats(1) == 2) return run_binary(call, [](Vec x, Vec) { return x * x; });
  return *call.floats(1) == 3 && run_binary(call, [](Vec x, Vec) { return x * x * x; });
}

// As dropout and its gradient use it: the second choice is a scalar, or has the shape of the others.
bool choose(Call& call) {
  const Shape shape = call.shape(0);
  const bool scalar = call.shape(2).empty();
  if (call.elements(0) < kFewest || call.shape(1) != shape || (!scalar && call.shape(2) != shape))
    return false;
  const bool* flags = call.flags(0);
  const float *yes = call.floats(1), *no = call.floats(2);
  float* y = call.output(0, shape, {1, 2});
  for_ranges(call, call.elements(0), 1, [=](long begin, long end) {
    const auto f = [](Mask m, Vec a, Vec b) { return select(m, a, b); };
    if (scalar) return map(y + begin, end - begin, f, flags + begin, yes + begin, Repeated{splat(*no)});
    map(y + begin, end - begin, f, flags + begin, yes + begin, no + begin);
  });
  return true;
}

// How an optimizer changes a variable.
template <class F>
Op assign(const char* name, F f) {
  const Kernel kernel = [=](Call& call) {
    const float* x = call.floats(1);
    return call.elements(1) >= kFewest && call.update_variable(0, call.shape(1), [&](float* y) {
      for_ranges(call, call.elements(1), 1,
                 [=](long begin, long end) { map(y + begin, end - begin, f, y + begin, x + begin); });
    });
  };
  return {name, [=](const Node&) { return kernel; }, {"dtype"}};
}

}  // namespace

std::vector<Op> elementwise_ops() {
  return {
      unary("Relu", [](Vec x) { return max(x, splat(0)); }),
      unary("Neg", [](Vec x) { return -x; }),
      unary("Square", [](Vec x) { return x * x; }),
      unary(
          "Sqrt", [](Vec x) { return sqrt(x); }, 8),
      unary(
          "Exp", [](Vec x) FX_LAMBDA { return exp(x); }, 4),
      unary(
          "Tanh", [](Vec x) FX_LAMBDA { return tanh(x); }, 4),
      unary(
          "Erf", [](Vec x) FX_LAMBDA { return erf(x); }, 4),
      binary("Add", add),
      binary("AddV2", add),
      binary("Sub", subtract),
      binary("Mul", [](Vec a, Vec b) { return a * b; }),
      binary("RealDiv", [](Vec a, Vec b) { return a / b; }),
      binary("SquaredDifference", [](Vec a, Vec b) { return (a - b) * (a - b); }),
      // A product and not a choice, so that Inf and NaN pass through an inactive unit as NaN.
      alike("ReluGrad", [](Vec dy, Vec x) { return select(less(splat(0), x), dy, dy * splat(0)); }),
      alike("TanhGrad", [](Vec y, Vec dy) { return dy * (splat(1) - y * y); }),
      {"BiasAdd", bias_add},
      {"AddN", [](const Node&) { return add_n; }},
      {"Pow", [](const Node&) { return small_power; }},
      {"SelectV2", [](const Node&) { return choose; }},
      assign("AssignAddVariableOp", add),
      assign("AssignSubVariableOp", subtract),
  };
}

}  // namespace fxstack
