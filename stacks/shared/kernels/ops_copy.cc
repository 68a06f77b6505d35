// Transpose, Tile and BroadcastTo: copies that permute or repeat.
#include "axes.h"
#include "op.h"

namespace fxstack {
namespace {

// Below these, in all and in a row, TensorFlow's kernel is as cheap.
constexpr long kFewest = 256, kShortest = 8;

// `axes` are in the result's order, with the input's strides.
bool copy_as(Call& call, Axes axes, const Shape& shape) {
  long size = 1;
  for (size_t i = axes.size(); i--;) {
    axes[i].c = size;
    if (axes[i].size < 1 || __builtin_mul_overflow(size, axes[i].size, &size)) return false;
  }
  axes = merged(axes);
  if (size < kFewest || axes.back().size < kShortest) return false;
  if (axes.size() == 1 && axes[0].a == 1) return false;  // TensorFlow shares the memory.
  for (const Axis& axis : axes)
    if (axes.back().a > 1 && axis.a == 1 && axis.size < kShortest) return false;
  strided_copy(call, axes, call.floats(0), call.output(0, shape));
  return true;
}

bool transpose_kernel(Call& call) {
  const Shape x = call.shape(0), strides = strides_of(x);
  const long rank = x.size();
  if (call.shape(1) != Shape{rank}) return false;
  std::vector<char> seen(rank);
  Axes axes;
  Shape shape;
  for (long i : call.integers(1)) {
    if (i < 0 || i >= rank || seen[i]++) return false;
    axes.push_back({x[i], strides[i], 0, 0});
    shape.push_back(x[i]);
  }
  return copy_as(call, axes, shape);
}

bool tile_kernel(Call& call) {
  Shape shape = call.shape(0);
  const Shape strides = strides_of(shape), times = call.integers(1);
  if (call.shape(1).size() != 1 || times.size() != shape.size()) return false;
  Axes axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    axes.push_back({times[i], 0, 0, 0});
    axes.push_back({shape[i], strides[i], 0, 0});
    if (__builtin_mul_overflow(shape[i], times[i], &shape[i])) return false;
  }
  return copy_as(call, axes, shape);
}

bool broadcast_kernel(Call& call) {
  Shape x = call.shape(0);
  const Shape shape = call.integers(1);
  if (call.shape(1).size() != 1 || shape.size() < x.size()) return false;
  x.insert(x.begin(), shape.size() - x.size(), 1);
  const Shape strides = strides_of(x);
  Axes axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (x[i] != 1 && x[i] != shape[i]) return false;
    axes.push_back({shape[i], strides[i], 0, 0});
  }
  return copy_as(call, axes, shape);
}

}  // namespace

std::vector<Op> copy_ops() {
  return {
      {"Transpose", [](const Node&) { return transpose_kernel; }},
      {"Tile", [](const Node&) { return tile_kernel; }, {"T"}, {"Tmultiples"}},
      {"BroadcastTo", [](const Node&) { return broadcast_kernel; }},
  };
}

}  // namespace fxstack
