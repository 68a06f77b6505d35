// Passes over a matrix that keep something for each column in registers.
#pragma once

#include "threads.h"
#include "vec.h"

namespace fxstack {

// Up to four vectors of columns, which is one cache line of each row.
struct Columns {
  static constexpr long kWidth = 4 * kLanes;
  long column;
  Mask lanes[4];

  FX_INLINE Columns(long column, long n) : column(column) {
    FX_UNROLL for (int v = 0; v < 4; ++v) lanes[v] = first(n - column - v * kLanes);
  }
  FX_INLINE Vec get(const float* row, int v) const { return load(row + column + v * kLanes, lanes[v]); }
  FX_INLINE void put(float* row, int v, Vec value) const { store(row + column + v * kLanes, value, lanes[v]); }
};

// Calls f(columns, first row, end row) over rows `begin` to `end`. The prefetcher follows only so many rows at once,
// so a wide matrix goes in groups of them.
template <class F>
FX_INLINE void for_columns(long begin, long end, long n, F f) {
  const long group = n <= Columns::kWidth ? 64 : 16;
  for (long i = begin; i < end; i += group)
    for (long j = 0; j < n; j += Columns::kWidth) f(Columns(j, n), i, std::min(end, i + group));
}

// Fills out[0] to out[floats - 1] with sums over `rows` rows of n floats. add(begin, end, sums) adds some rows to
// `sums`. The parts depend on the shape alone, so the rounding does not depend on the threads.
inline void sum_in_parts(Threads& threads, long rows, long n, long floats, float* out,
                         const std::function<void(long, long, float*)>& add) {
  const long parts = std::clamp(std::min(rows / 16, rows * n / kFloatsPerTask), 1L, 48L);
  const long stride = round_up(floats, Columns::kWidth);
  Buffer partial((parts - 1) * stride);
  threads.run(parts, [&](long part) {
    float* sums = part ? partial.data() + (part - 1) * stride : out;
    fill(sums, floats, 0);
    add(rows * part / parts, rows * (part + 1) / parts, sums);
  });
  for (long part = 1; part < parts; ++part) add_to(out, floats, partial.data() + (part - 1) * stride);
}

}  // namespace fxstack
