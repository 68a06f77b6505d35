#include "philox.h"

#include "vec.h"

namespace fxstack {
namespace {

// 23 random bits as the fraction of a number in [1, 2), less 1.
FX_INLINE Vec to_unit(Words bits) {
  return as_floats((bits & repeat(0x7fffff)) | repeat(0x3f800000)) - splat(1);
}

// Up to 64 floats, from a counter in each lane. The counter's lowest word must not wrap among those used.
FX_INLINE void block(uint64_t key, Counter counter, long n, float* out) {
  Words a = count_from(counter), b = repeat(counter >> 32), c = repeat(counter >> 64),
        d = repeat(counter >> 96);
  const Words first_factor = repeat(0xD2511F53), second_factor = repeat(0xCD9E8D57);
  uint32_t low_key = key, high_key = key >> 32;
  FX_UNROLL for (int round = 0; round < 10; ++round, low_key += 0x9E3779B9, high_key += 0xBB67AE85) {
    const Words next_a = multiply_high(c, second_factor) ^ b ^ repeat(low_key);
    const Words next_c = multiply_high(a, first_factor) ^ d ^ repeat(high_key);
    b = c * second_factor, d = a * first_factor, a = next_a, c = next_c;
  }
  const Vec w = to_unit(a), x = to_unit(b), y = to_unit(c), z = to_unit(d);
  const Vec even[2] = {zip_low(w, y), zip_high(w, y)}, odd[2] = {zip_low(x, z), zip_high(x, z)};
  FX_UNROLL for (int half = 0; half < 2; ++half, out += 2 * kLanes, n -= 2 * kLanes) {
    store(out, zip_low(even[half], odd[half]), first(n));
    store(out + kLanes, zip_high(even[half], odd[half]), first(n - kLanes));
  }
}

}  // namespace

void uniform(Threads& threads, uint64_t key, Counter counter, long n, float* out) {
  for_ranges(threads, ceil_div(n, 4), 16, [=](long i, long end) {
    while (i < end) {
      const long before_wrap = (1L << 32) - static_cast<uint32_t>(counter + i);
      const long lanes = std::min(std::min(kLanes, end - i), before_wrap);
      block(key, counter + i, std::min(4 * lanes, n - 4 * i), out + 4 * i);
      i += lanes;
    }
  });
}

}  // namespace fxstack
