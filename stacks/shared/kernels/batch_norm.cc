#include "batch_norm.h"

#include "columns.h"
#include "reduce.h"

namespace fxstack {
namespace {

Buffer inverse_deviations(const BatchNorm& s) {
  Buffer out(s.channels);
  map(out.data(), s.channels, [&](Vec v) { return splat(1) / sqrt(v + splat(s.epsilon)); }, s.variance);
  return out;
}

Vec times(Vec a, Vec b) { return a * b; }

}  // namespace

// Two passes, because the mean of squares less the square of the mean loses all precision on data far from
// zero.
void moments(Threads& threads, long rows, long n, const float* x, float* mean, float* variance) {
  sum_columns(threads, 1, rows, n, x, rows, mean);
  sum_in_parts(threads, rows, n, 1, variance, [=](Area area, float* sums) {
    for_columns(area, n, [=](const Columns& c, long from, long to) FX_LAMBDA {
      Vec centre[4], squares[4];
      FX_UNROLL for (int v = 0; v < 4; ++v) centre[v] = c.get(mean, v), squares[v] = splat(0);
      for (const float* row = x + from * n; row != x + to * n; row += n) {
        c.prefetch(row);
        FX_UNROLL for (int v = 0; v < 4; ++v) {
          const Vec distance = c.get(row, v) - centre[v];
          squares[v] = fma(distance, distance, squares[v]);
        }
      }
      FX_UNROLL for (int v = 0; v < 4; ++v) c.put(sums, v, c.get(sums, v) + squares[v]);
    });
  });
  map(variance, n, times, variance, Repeated{splat(1.f / rows)});
}

void normalize(Threads& threads, const BatchNorm& s, const float* x, const float* offset, float* y) {
  const long n = s.channels;
  const Buffer factors = inverse_deviations(s);
  map(factors.data(), n, times, factors.data(), s.scale);
  for_ranges(threads, s.rows, n, [=, factors = factors.data()](long begin, long end) {
    for_columns({{begin, end}, {0, n}}, n, [=](const Columns& c, long from, long to) FX_LAMBDA {
      Vec centre[4], factor[4], shift[4];
      FX_UNROLL for (int v = 0; v < 4; ++v) {
        centre[v] = c.get(s.mean, v), factor[v] = c.get(factors, v), shift[v] = c.get(offset, v);
      }
      for (long at = from * n; at != to * n; at += n) {
        c.prefetch(x + at);
        Vec out[4];
        FX_UNROLL for (int v = 0; v < 4; ++v) out[v] = fma(c.get(x + at, v) - centre[v], factor[v], shift[v]);
        FX_UNROLL for (int v = 0; v < 4; ++v) c.put(y + at, v, out[v]);
      }
    });
  });
}

void normalize_gradient(Threads& threads, const BatchNorm& s, bool training, const float* x, const float* dy,
                        float* dx, float* dscale, float* doffset) {
  const long n = s.channels;
  const Buffer inverse = inverse_deviations(s), scratch(3 * n);
  float *plain = scratch.data(), *weighted = plain + n, *factors = weighted + n;
  // The sums of dy, and of dy (x - mean).
  sum_in_parts(threads, s.rows, n, 2, plain, [=](Area area, float* sums) {
    for_columns(area, n, [=](const Columns& c, long from, long to) FX_LAMBDA {
      Vec centre[4], a[4], b[4];
      FX_UNROLL for (int v = 0; v < 4; ++v) centre[v] = c.get(s.mean, v), a[v] = b[v] = splat(0);
      for (long at = from * n; at != to * n; at += n) {
        c.prefetch(x + at), c.prefetch(dy + at);
        FX_UNROLL for (int v = 0; v < 4; ++v) {
          const Vec g = c.get(dy + at, v);
          a[v] += g;
          b[v] = fma(g, c.get(x + at, v) - centre[v], b[v]);
        }
      }
      FX_UNROLL for (int v = 0; v < 4; ++v) {
        c.put(sums, v, c.get(sums, v) + a[v]);
        c.put(sums + n, v, c.get(sums + n, v) + b[v]);
      }
    });
  });
  copy(doffset, n, plain);
  map(dscale, n, times, weighted, inverse.data());
  map(factors, n, times, s.scale, inverse.data());
  if (!training) {
    return for_ranges(threads, s.rows, n, [=](long begin, long end) {
      for (long i = begin; i < end; ++i) map(dx + i * n, n, times, dy + i * n, factors);
    });
  }
  // dx = factor (dy - mean(dy) - (x - mean) mean(dy (x - mean)) / (variance + epsilon))
  const Vec share = splat(-1.f / s.rows);
  map(plain, n, times, plain, Repeated{share});
  map(weighted, n, [&](Vec sum, Vec r) { return sum * share * (r * r); }, weighted, inverse.data());
  for_ranges(threads, s.rows, n, [=](long begin, long end) {
    for_columns({{begin, end}, {0, n}}, n, [=](const Columns& c, long from, long to) FX_LAMBDA {
      Vec centre[4], shift[4], slope[4], factor[4];
      FX_UNROLL for (int v = 0; v < 4; ++v) {
        centre[v] = c.get(s.mean, v), shift[v] = c.get(plain, v);
        slope[v] = c.get(weighted, v), factor[v] = c.get(factors, v);
      }
      for (long at = from * n; at != to * n; at += n) {
        c.prefetch(x + at), c.prefetch(dy + at);
        Vec out[4];
        FX_UNROLL for (int v = 0; v < 4; ++v) {
          out[v] = fma(c.get(x + at, v) - centre[v], slope[v], c.get(dy + at, v) + shift[v]) * factor[v];
        }
        FX_UNROLL for (int v = 0; v < 4; ++v) c.put(dx + at, v, out[v]);
      }
    });
  });
}

}  // namespace fxstack
