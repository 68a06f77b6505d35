#include "reduce.h"

#include "columns.h"
#include "vec_math.h"

namespace fxstack {
namespace {

const auto add = [](Vec a, Vec b) { return a + b; };
const auto larger = [](Vec a, Vec b) { return max(a, b); };

// Takes a row into one vector with f, and `neutral` in the lanes that it does not fill. `join` combines such
// vectors.
template <class F, class Join>
FX_INLINE Vec fold(const float* x, long n, Vec neutral, F f, Join join) {
  Vec part[4] = {neutral, neutral, neutral, neutral};
  for (; n >= 4 * kLanes; n -= 4 * kLanes, x += 4 * kLanes) {
    FX_UNROLL for (int v = 0; v < 4; ++v) part[v] = f(part[v], load(x + v * kLanes));
  }
  Vec whole = join(join(part[0], part[1]), join(part[2], part[3]));
  for (long i = 0; i < n; i += kLanes)
    whole = f(whole, select(first(n - i), load(x + i, first(n - i)), neutral));
  return whole;
}

FX_INLINE float sum(const float* x, long n) { return sum_lanes(fold(x, n, splat(0), add, add)); }

// Long rows go in pieces, for the threads and for accuracy.
constexpr long kPiece = 1 << 13;

// For a row of any length that one thread has to itself.
float sum_halves(const float* x, long n) {
  if (n <= kPiece) return sum(x, n);
  const long half = round_up(n / 2, 4 * kLanes);
  return sum_halves(x, half) + sum_halves(x + half, n - half);
}

template <class F>
void sum_pieces(Threads& threads, long rows, long n, const float* x, float divisor, float* out, F of_piece) {
  const long pieces = ceil_div(n, kPiece);
  Buffer partial(rows * pieces);
  for_ranges(threads, rows * pieces, n / pieces, [&](long begin, long end) {
    for (long i = begin; i < end; ++i) {
      const long from = i % pieces * kPiece;
      partial.data()[i] = of_piece(x + i / pieces * n + from, std::min(kPiece, n - from));
    }
  });
  sum_rows(threads, rows, pieces, partial.data(), divisor, out);
}

void divide(float* x, long n, float divisor) {
  if (divisor != 1) map(x, n, [](Vec a, Vec b) { return a / b; }, x, Repeated{splat(divisor)});
}

void add_rows(const float* x, long n, Area area, float* sums) {
  for_columns(area, n, [&](const Columns& c, long from, long to) FX_LAMBDA {
    Vec part[4] = {splat(0), splat(0), splat(0), splat(0)};
    for (const float* row = x + from * n; row != x + to * n; row += n) {
      c.prefetch(row);
      FX_UNROLL for (int v = 0; v < 4; ++v) part[v] += c.get(row, v);
    }
    FX_UNROLL for (int v = 0; v < 4; ++v) c.put(sums, v, c.get(sums, v) + part[v]);
  });
}

}  // namespace

void sum_rows(Threads& threads, long rows, long n, const float* x, float divisor, float* out) {
  if (n > kPiece)
    return sum_pieces(threads, rows, n, x, divisor, out,
                      [](const float* p, long size) { return sum(p, size); });
  for_ranges(threads, rows, n, [&](long begin, long end) {
    for (long i = begin; i < end; ++i) out[i] = sum(x + i * n, n);
    divide(out + begin, end - begin, divisor);
  });
}

void sum_columns(Threads& threads, long items, long rows, long n, const float* x, float divisor, float* out) {
  const auto one = [&](Threads& team, long item) {
    sum_in_parts(team, rows, n, 1, out + item * n,
                 [&](Area area, float* sums) { add_rows(x + item * rows * n, n, area, sums); });
    divide(out + item * n, n, divisor);
  };
  if (items < threads.count() && rows * n >= items * kFloatsPerTask) {
    for (long item = 0; item < items; ++item) one(threads, item);
    return;
  }
  for_ranges(threads, items, rows * n, [&](long begin, long end) {
    OneThread here;
    for (long item = begin; item < end; ++item) one(here, item);
  });
}

float sum_squares(Threads& threads, long n, const float* x) {
  float total;
  sum_pieces(threads, 1, n, x, 1, &total, [](const float* p, long size) {
    return sum_lanes(fold(p, size, splat(0), [](Vec sum, Vec v) { return fma(v, v, sum); }, add));
  });
  return total;
}

void sum_arrays(Threads& threads, long n, const std::vector<const float*>& x, float* y) {
  constexpr long kFloats = 4096;  // A piece stays in L1 between the arrays.
  constexpr long kGroup = 8;      // Arrays that are added to each other before they meet the sum.
  const long count = x.size();
  for_ranges(threads, n, count, [&](long begin, long end) {
    const Buffer group(count > kGroup ? kFloats : 0);
    for (long at = begin; at < end; at += kFloats) {
      const long size = std::min(kFloats, end - at);
      const auto result = [&](long) { return y + at; };
      LongSum sum;
      for (long i = 0; i < count; i += kGroup) {
        sum.next_block(1, size, result);
        if (i + 1 == count) {
          add_to(y + at, size, x[i] + at);
          break;
        }
        float* to = i ? group.data() : y + at;
        map(to, size, add, x[i] + at, x[i + 1] + at);
        for (long j = i + 2; j < std::min(count, i + kGroup); ++j) add_to(to, size, x[j] + at);
        if (i) add_to(y + at, size, to);
      }
      sum.finish(1, size, result);
    }
  });
}

void softmax(Threads& threads, long rows, long n, const float* x, float* y) {
  for_ranges(threads, rows, 4 * n, [&](long begin, long end) {
    for (long i = begin; i < end; ++i) {
      const float* in = x + i * n;
      float* out = y + i * n;
      const Vec most = splat(max_lanes(fold(in, n, splat(-INFINITY), larger, larger)));
      map(out, n, [&](Vec v) FX_LAMBDA { return exp(v - most); }, in);
      map(out, n, [](Vec a, Vec b) { return a * b; }, out, Repeated{splat(1 / sum_halves(out, n))});
    }
  });
}

}  // namespace fxstack
