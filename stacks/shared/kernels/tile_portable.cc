// What tile_sve.S computes, for other processors.
#include <cstring>

#include "tile.h"

namespace fxstack {
namespace {

// One of the processor's own vectors. GCC would keep a Vec in memory.
#ifdef __AVX__
typedef float Part __attribute__((vector_size(32), aligned(4), may_alias));
#else
typedef float Part __attribute__((vector_size(16), aligned(4), may_alias));
#endif

template <long kVectors>
void run_rows(Layout layout, long rows, const Tiles& t) {
  constexpr long kParts = kVectors * kLanes * sizeof(float) / sizeof(Part);
  const long a_step = layout == kRows ? 1 : kStrip;
  const size_t bytes = ((kVectors - 1) * kLanes + t.last_lanes) * sizeof(float);
  for (long i = 0; i < t.count * rows; ++i) {
    float* c = t.rows[i].c + t.column;
    const float* a = layout == kRows ? t.rows[i].a : t.rows[i - i % rows].a + i % rows;
    Part row[kParts] = {}, sum[kParts];
    if (const float* base = t.accumulate ? c : t.bias) std::memcpy(row, base, bytes);
#pragma GCC unroll 16
    for (long p = 0; p < kParts; ++p) sum[p] = Part{};
    for (const Step* step = t.steps; step != t.steps_end; ++step) {
      a += step->skip;
      const Part* b = reinterpret_cast<const Part*>(t.panel) + step->b * kParts;
      for (long k = 0; k < step->depth; ++k, a += a_step, b += kParts) {
#pragma GCC unroll 16
        for (long p = 0; p < kParts; ++p) sum[p] += *a * b[p];
      }
    }
#pragma GCC unroll 16
    for (long p = 0; p < kParts; ++p) row[p] += sum[p];
    std::memcpy(c, row, bytes);
  }
}

}  // namespace

void run_tiles(Layout layout, long vectors, long rows, const Tiles& t) {
  static_assert(kPanel == 4 * kLanes);
  constexpr decltype(&run_rows<1>) kByVectors[] = {run_rows<1>, run_rows<2>, run_rows<3>, run_rows<4>};
  kByVectors[vectors - 1](layout, rows, t);
}

}  // namespace fxstack
