// What tile_sve.S computes, for other processors.
#include "tile.h"

namespace fxstack {

void run_tiles(Layout layout, long vectors, long rows, const Tiles& t) {
  const long a_step = layout == kRows ? 1 : kStrip;
  for (long i = 0; i < t.count * rows; ++i) {
    float* c = t.rows[i].c + t.column;
    for (long v = 0; v < vectors; ++v) {
      const Mask lanes = first(v + 1 < vectors ? kLanes : t.last_lanes);
      const float* a = layout == kRows ? t.rows[i].a : t.rows[i - i % rows].a + i % rows;
      Vec sum = load((t.start ? t.start : c) + v * kLanes, lanes);
      for (const Step* step = t.steps; step != t.steps_end; ++step) {
        a += step->skip;
        const float* b = t.panel + (step->b * vectors + v) * kLanes;
        for (long k = 0; k < step->depth; ++k, a += a_step, b += vectors * kLanes)
          sum = fma(splat(*a), load(b), sum);
      }
      store(c + v * kLanes, sum, lanes);
    }
  }
}

}  // namespace fxstack
