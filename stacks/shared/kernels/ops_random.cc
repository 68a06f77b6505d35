// The uniform numbers behind dropout. A seed gives the very numbers that it gives in TensorFlow.
#include <atomic>
#include <random>

#include "op.h"
#include "philox.h"

namespace fxstack {
namespace {

// The size of the shape in input 0, or -1 if that is invalid.
long requested(const Call& call, Shape& shape) {
  shape = call.integers(0);
  long size = 1;
  for (long n : shape)
    if (n < 0 || __builtin_mul_overflow(size, n, &size)) return -1;
  return call.shape(0).size() == 1 ? size : -1;
}

// Takes even the smallest call, since TensorFlow's kernel would start the stream again.
Kernel stateful(const Node& node) {
  uint64_t key = node.integer("seed"), stream = node.integer("seed2");
  if (!key && !stream) {
    std::random_device entropy;
    std::uniform_int_distribution<uint64_t> any;
    key = any(entropy), stream = any(entropy);
  }
  return [=, used = std::make_shared<std::atomic<uint64_t>>(0)](Call& call) {
    Shape shape;
    const long n = requested(call, shape);
    if (n < 0) return false;
    float* out = call.output(0, shape);
    // TensorFlow sets aside 256 values of the counter for each number.
    uniform(call, key, Counter{stream} << 64 | used->fetch_add(256 * n), n, out);
    return true;
  };
}

// Inputs: shape, key, counter and algorithm.
bool stateless(Call& call) {
  constexpr long kPhilox = 1, kAutomatic = 3;
  if (call.shape(1) != Shape{1} || call.shape(2) != Shape{2} || !call.shape(3).empty()) return false;
  Shape shape;
  const long n = requested(call, shape), algorithm = call.integers(3)[0];
  if (n < 0 || (algorithm != kPhilox && algorithm != kAutomatic)) return false;
  const std::vector<long> words = call.integers(2);
  const Counter counter = Counter{static_cast<uint64_t>(words[1])} << 64 | static_cast<uint64_t>(words[0]);
  uniform(call, call.integers(1)[0], counter, n, call.output(0, shape));
  return true;
}

}  // namespace

std::vector<Op> random_ops() {
  return {
      {"RandomUniform", stateful, {"dtype"}},
      {"StatelessRandomUniformV2", [](const Node&) { return stateless; }, {"dtype"}},
  };
}

}  // namespace fxstack
