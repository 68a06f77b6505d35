// Checks the compute code against plain loops in double precision, without TensorFlow: `selftest [ROUNDS]`.
// Every array has its exact size, so that AddressSanitizer sees a tail that goes too far.
#include <cstdio>
#include <cstdlib>
#include <random>

#include "batch_norm.h"
#include "contraction.h"
#include "conv.h"
#include "pool.h"
#include "reduce.h"
#include "vec_math.h"

using namespace fxstack;
using Floats = std::vector<float>;
using Doubles = std::vector<double>;

namespace {

std::minstd_rand generator;
int checks = 0, failures = 0;

long pick(long least, long most) { return least + generator() % (most - least + 1); }
long pick(std::initializer_list<long> choices) { return choices.begin()[generator() % choices.size()]; }

Floats noise(long n) {
  Floats values(n);
  for (float& value : values) value = pick(-1024, 1024) / 1024.f;
  return values;
}

// Makes the code divide its work as for a real pool, and runs the tasks backward.
struct Pretend final : Threads {
  long threads = pick({1, 3, 24});
  long count() const override { return threads; }
  void run(long tasks, const std::function<void(long)>& task) override {
    while (tasks--) task(tasks);
  }
};

void check(const char* what, const Doubles& expected, const std::function<void(Threads&, float*)>& compute) {
  Floats got(expected.size(), NAN);
  Pretend threads;
  compute(threads, got.data());
  double scale = 1;
  for (double value : expected) scale = std::max(scale, std::fabs(value));
  ++checks;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::fabs(got[i] - expected[i]) <= 2e-5 * scale) continue;
    std::printf("check %d, %s: element %zu is %g, not %g\n", checks, what, i, got[i], expected[i]);
    ++failures;
    return;
  }
}

Window any_window(long most) {
  const long size = pick({1, 1, 2, 3, 3, 5}), stride = pick({1, 1, 2, 3}), dilation = pick({1, 1, 1, 2});
  const long span = (size - 1) * dilation + 1, before = pick({0, span / 2, span}),
             after = pick({0, span / 2});
  const long in = std::max(pick(1, most), span - before - after);
  return {in, (in + before + after - span) / stride + 1, size, stride, dilation, before};
}

void convolution() {
  const bool wide = pick(0, 1);
  const Conv s{pick(1, 3),         any_window(wide ? 4 : 24), any_window(wide ? 5 : 24),
               pick({1, 1, 1, 2}), pick(1, wide ? 100 : 18),  pick(1, wide ? 100 : 18)};
  const long n = s.y_channels();
  const Floats x = noise(s.x_pixels() * s.x_channels()), f = noise(s.taps() * s.in * n),
               dy = noise(s.y_pixels() * n);
  const Floats bias = noise(n);
  Doubles y(dy.size()), dx(x.size()), df(f.size());
  for (size_t at = 0; at < y.size(); ++at) {
    const long pixel = at / n, o = at % n;
    y[at] = bias[o];
    for (long tap = 0; tap < s.taps(); ++tap) {
      const long i = s.h.source(pixel / s.w.out % s.h.out, tap / s.w.size),
                 j = s.w.source(pixel % s.w.out, tap % s.w.size);
      if (i < 0 || i >= s.h.in || j < 0 || j >= s.w.in) continue;
      const long from =
          ((pixel / s.w.out / s.h.out * s.h.in + i) * s.w.in + j) * s.x_channels() + o / s.out * s.in;
      for (long c = 0, weight = tap * s.in * n + o; c < s.in; ++c, weight += n) {
        y[at] += x[from + c] * f[weight];
        dx[from + c] += dy[at] * f[weight];
        df[weight] += x[from + c] * dy[at];
      }
    }
  }
  check("forward", y,
        [&](Threads& t, float* out) { conv_forward(t, s, x.data(), f.data(), bias.data(), out); });
  check("input gradient", dx,
        [&](Threads& t, float* out) { conv_input_gradient(t, s, dy.data(), f.data(), out); });
  check("filter gradient", df,
        [&](Threads& t, float* out) { conv_filter_gradient(t, s, x.data(), dy.data(), out); });
}

// Axes: batch, m, n and two that are summed. Each operand has its own in any order.
void contraction() {
  Axes axes = {{pick(1, 2), 0, 0, 0},
               {pick(1, 30), 0, 0, 0},
               {pick(1, pick({8, 140})), 0, 0, 1},
               {pick({1, 1, 3}), 0, 0, 0},
               {pick(1, pick({40, 300})), 0, 0, 0}};
  axes[1].c = axes[2].size;
  axes[0].c = axes[1].size * axes[2].size;
  const auto lay_out = [&](std::vector<int> order, long Axis::* operand) {
    std::shuffle(order.begin(), order.end(), generator);
    long stride = 1;
    for (int i : order) axes[i].*operand = stride, stride *= axes[i].size;
    return noise(stride);
  };
  const Floats a = lay_out({0, 1, 3, 4}, &Axis::a), b = lay_out({0, 2, 3, 4}, &Axis::b);
  const auto plan = plan_contraction(axes);
  if (!plan) return;
  Doubles c(axes[0].size * axes[0].c);
  const Axis k = axes.back();
  axes.pop_back();
  for (long i = 0, n = elements(axes); i < n; ++i) {
    const Offsets at = offsets_of(axes, i);
    for (long j = 0; j < k.size; ++j) c[at.c] += a[at.a + j * k.a] * b[at.b + j * k.b];
  }
  check("contraction", c, [&](Threads& t, float* out) { contract(t, *plan, a.data(), b.data(), out); });
}

void rows_and_columns() {
  const long rows = pick(2, pick({20, 700})), n = pick(1, 150);
  const Floats x = noise(rows * n), dy = noise(rows * n), scale = noise(n), offset = noise(n);
  Doubles sums(rows), powers(rows), mean(n), variance(n), plain(n), weighted(n), soft(x.size()), y(x.size()),
      dx(x.size());
  const auto each = [&](auto f) {
    for (long i = 0; i < rows * n; ++i) f(i, i / n, i % n);
  };
  each([&](long at, long i, long j) {
    sums[i] += x[at], powers[i] += std::exp(x[at]), mean[j] += 1. * x[at] / rows;
  });
  each([&](long at, long, long j) {
    variance[j] += (x[at] - mean[j]) * (x[at] - mean[j]) / rows;
    plain[j] += 1. * dy[at] / rows;
    weighted[j] += dy[at] * (x[at] - mean[j]) / rows;
  });
  each([&](long at, long i, long j) {
    const double spread = variance[j] + 0.5, factor = scale[j] / std::sqrt(spread);
    soft[at] = std::exp(x[at]) / powers[i];
    y[at] = (x[at] - mean[j]) * factor + offset[j];
    dx[at] = factor * (dy[at] - plain[j] - (x[at] - mean[j]) * weighted[j] / spread);
  });
  check("row sums", sums, [&](Threads& t, float* out) { sum_rows(t, rows, n, x.data(), 1, out); });
  check("softmax", soft, [&](Threads& t, float* out) { softmax(t, rows, n, x.data(), out); });
  Floats m(n), v(n), dscale(n), doffset(n);
  const BatchNorm s{rows, n, 0.5, scale.data(), m.data(), v.data()};
  check("batch norm", y, [&](Threads& t, float* out) {
    moments(t, rows, n, x.data(), m.data(), v.data());
    normalize(t, s, x.data(), offset.data(), out);
  });
  check("its gradient", dx, [&](Threads& t, float* out) {
    normalize_gradient(t, s, true, x.data(), dy.data(), out, dscale.data(), doffset.data());
  });
}

void pooling() {
  const auto same = [] {
    const long in = pick(1, 16), size = pick(1, 4), stride = pick(1, 3), out = ceil_div(in, stride);
    return Window{in, out, size, stride, 1, std::max(0L, (out - 1) * stride + size - in) / 2};
  };
  const Pool s{pick(1, 3), same(), same(), pick(1, 90)};
  const Floats x = noise(s.batch * s.h.in * s.w.in * s.channels),
               dy = noise(s.batch * s.h.out * s.w.out * s.channels);
  Doubles y(dy.size()), dx(x.size());
  for (size_t at = 0; at < y.size(); ++at) {
    long best = -1;
    for (long tap = 0, pixel = at / s.channels; tap < s.h.size * s.w.size; ++tap) {
      const long i = s.h.source(pixel / s.w.out % s.h.out, tap / s.w.size),
                 j = s.w.source(pixel % s.w.out, tap % s.w.size);
      const long from =
          ((pixel / s.w.out / s.h.out * s.h.in + i) * s.w.in + j) * s.channels + at % s.channels;
      if (i >= 0 && i < s.h.in && j >= 0 && j < s.w.in && (best < 0 || x[from] > x[best])) best = from;
    }
    y[at] = x[best];
    dx[best] += dy[at];
  }
  check("max pool", y, [&](Threads& t, float* out) { max_pool(t, s, x.data(), out); });
  check("its gradient", dx,
        [&](Threads& t, float* out) { max_pool_gradient(t, s, x.data(), dy.data(), out); });
}

// To 5 parts in ten million, from tiny arguments to large.
template <class F>
void accuracy(const char* what, F f, double (*exact)(double)) {
  Floats x;
  for (float value = 1e-12f; value < 87; value *= 1.01f) x.insert(x.end(), {value, -value});
  Floats y(x.size());
  map(y.data(), y.size(), f, x.data());
  double worst = 0;
  for (size_t i = 0; i < x.size(); ++i)
    worst = std::max(worst, std::isnan(y[i]) ? 1 : std::fabs(y[i] / exact(x[i]) - 1));
  ++checks;
  if (worst > 5e-7) ++failures, std::printf("%s: relative error %g\n", what, worst);
}

}  // namespace

int main(int argc, char** argv) {
  accuracy("exp", [](Vec x) { return fxstack::exp(x); }, std::exp);
  accuracy("tanh", [](Vec x) { return fxstack::tanh(x); }, std::tanh);
  accuracy("erf", [](Vec x) { return fxstack::erf(x); }, std::erf);
  for (int round = argc > 1 ? std::atoi(argv[1]) : 100; round > 0; --round) {
    convolution();
    contraction();
    rows_and_columns();
    pooling();
  }
  std::printf("%d checks, %d failed\n", checks, failures);
  return failures != 0;
}
