// The two convolutions whose result is an image. Each pixel is a row of a product that reads the other image
// in place.
#include "conv.h"
#include "gemm.h"

namespace fxstack {
namespace {

constexpr long kMaxPixels = 768;

// For each position along one axis of the result: the taps that reach it, and from where.
struct Reach {
  using Taps = std::vector<std::pair<long, long>>;  // A tap, and its source's distance from `origin`.
  std::vector<long> origin, kind;
  std::vector<Taps> kinds;

  void add(long from, const Taps& taps) {
    const auto known = std::find(kinds.rbegin(), kinds.rend(), taps);
    origin.push_back(from);
    kind.push_back(known == kinds.rend() ? kinds.size() : kinds.rend() - known - 1);
    if (known == kinds.rend()) kinds.push_back(taps);
  }
};

Reach forward_reach(const Window& w) {
  Reach reach;
  Reach::Taps taps;
  for (long o = 0; o < w.out; ++o) {
    taps.clear();
    const Range inside = w.taps_of(o);
    for (long tap = inside.begin; tap < inside.end; ++tap) taps.push_back({tap, tap * w.dilation});
    reach.add(w.source(o, 0), taps);
  }
  return reach;
}

Reach backward_reach(const Window& w) {
  Reach reach;
  Reach::Taps taps;
  for (long i = 0; i < w.in; ++i) {
    taps.clear();
    const long origin = (i + w.pad) / w.stride;
    for (long tap = 0, at = i + w.pad; tap < w.size && at >= 0; ++tap, at -= w.dilation)
      if (at % w.stride == 0 && at / w.stride < w.out) taps.push_back({tap, at / w.stride - origin});
    reach.add(origin, taps);
  }
  return reach;
}

struct Image {
  long height, width, channels;  // Channels of one group.
};

struct Gather {
  Reach h, w;
  long groups, filter_width;
  Image from, to;

  std::vector<Run> runs(long h_kind, long w_kind) const {
    std::vector<Run> all;
    for (auto [i, down] : h.kinds[h_kind]) {
      for (auto [j, across] : w.kinds[w_kind]) {
        const Run run{(down * from.width + across) * groups * from.channels,
                      (i * filter_width + j) * from.channels, from.channels};
        if (!all.empty() && all.back().a + all.back().depth == run.a &&
            all.back().k + all.back().depth == run.k) {
          all.back().depth += run.depth;
        } else {
          all.push_back(run);
        }
      }
    }
    return all;
  }

  // Sorts the block's pixels by the taps that reach them.
  void sort(const Block& block, const float* source, float* result, std::vector<Band>& bands) const {
    const long kinds = w.kinds.size(), from_stride = groups * from.channels, to_stride = groups * to.channels;
    bands.resize(h.kinds.size() * kinds);
    for (Band& band : bands) band.rows.clear();
    float* c = result + block.row * to_stride + block.item * to.channels;
    for (long pixel = block.row, end = pixel + block.rows; pixel < end;) {
      const long line = pixel / to.width, i = line % to.height,
                 last = std::min(to.width, end - line * to.width);
      const float* a = source + (line / to.height * from.height + h.origin[i]) * from.width * from_stride +
                       block.item * from.channels;
      Band* row_bands = &bands[h.kind[i] * kinds];
      for (long j = pixel % to.width; j < last; ++j, ++pixel, c += to_stride)
        row_bands[w.kind[j]].rows.push_back({a + w.origin[j] * from_stride, c});
    }
    for (size_t i = 0; i < bands.size(); ++i)
      bands[i].runs = bands[i].rows.empty() ? std::vector<Run>() : runs(i / kinds, i % kinds);
  }
};

// With few input channels, such as a stem's three, a vector along them is mostly empty. So this takes the
// gradient of whole patches, a few lines at a time, and adds each to its place in rows `lines` of one image.
void scatter_patches(const Conv& s, const float* dy, const float* filter, float* dx, Range lines) {
  const long patch = s.taps() * s.in, line = s.w.in * s.in, stride = round_up(patch, kLanes);
  fill(dx + lines.begin * line, lines.size() * line, 0);
  const auto [top, bottom] = s.h.outputs_touching(lines);
  thread_local Buffer scratch;
  const long most = std::max(1L, 4096 / stride) * kStrip;
  float* patches = scratch.reserve(most * stride);
  OneThread here;
  for (long pixel = top * s.w.out; pixel < bottom * s.w.out; pixel += most) {
    const long count = std::min(most, bottom * s.w.out - pixel);
    matmul(here, {{}, {count, s.out, 0, stride}, {patch, 0, s.out, 1}, {s.out, 1, 1, 0}}, dy + pixel * s.out,
           filter, nullptr, patches);
    for (long p = 0; p < count; ++p) {
      const long oh = (pixel + p) / s.w.out, ow = (pixel + p) % s.w.out;
      const Range taps = s.w.taps_of(ow);
      const long floats = taps.size() * s.in, patch_line = s.w.size * s.in,
                 left = s.w.source(ow, taps.begin) * s.in;
      const float* from = patches + p * stride + taps.begin * s.in;
      for (long i = 0, ih = s.h.source(oh, 0); i < s.h.size; ++i, ih += s.h.dilation, from += patch_line)
        if (lines.has(ih)) add_to(dx + ih * line + left, floats, from);
    }
  }
}

}  // namespace

void conv_forward(Threads& threads, const Conv& s, const float* x, const float* filter, const float* bias,
                  float* y) {
  if (const auto plan = s.as_product({{s.y_pixels(), s.in, 0, s.out}, {s.out, 0, 1, 1}, {s.in, 1, s.out, 0}}))
    return contract(threads, *plan, x, filter, y, {bias, s.out});
  const Gather gather{forward_reach(s.h), forward_reach(s.w),     s.groups,
                      s.w.size,           {s.h.in, s.w.in, s.in}, {s.h.out, s.w.out, s.out}};
  const long depth = s.taps() * s.in;
  for_blocks(threads, s.groups, s.y_pixels(), s.out, depth, kMaxPixels, [&](const Block& block) {
    thread_local std::vector<Band> bands;
    gather.sort(block, x, y, bands);
    const long group = block.item * s.out;
    multiply_bands(bands, {filter + group, depth, s.y_channels(), 1}, bias ? bias + group : nullptr, block);
  });
  if (s.padded()) add_padding_nans_forward(threads, s, filter, y);
}

void conv_input_gradient(Threads& threads, const Conv& s, const float* dy, const float* filter, float* dx) {
  if (const auto plan = s.as_product({{s.y_pixels(), s.out, 0, s.in}, {s.in, 0, s.out, 1}, {s.out, 1, 1, 0}}))
    return contract(threads, *plan, dy, filter, dx);
  if (s.in < kLanes && s.taps() > 1 && s.groups == 1 && s.w.dilation == 1) {
    // Neighbouring parts repeat the patches that they share, so an image is cut only if threads would idle.
    const long parts = std::clamp(threads.count() / s.batch, 1L, ceil_div(s.h.in, s.h.size));
    return threads.run(s.batch * parts, [&](long task) {
      const long image = task / parts, part = task % parts;
      scatter_patches(s, dy + image * s.h.out * s.w.out * s.out, filter, dx + image * s.h.in * s.w.in * s.in,
                      {s.h.in * part / parts, s.h.in * (part + 1) / parts});
    });
  }
  const Gather gather{backward_reach(s.h),       backward_reach(s.w),   s.groups, s.w.size,
                      {s.h.out, s.w.out, s.out}, {s.h.in, s.w.in, s.in}};
  // With a stride, a tap reaches only one pixel in so many.
  const long depth = s.taps() * s.out, sparsity = std::min(16L, s.h.stride * s.w.stride);
  for_blocks(threads, s.groups, s.x_pixels(), s.in, ceil_div(depth, sparsity), kMaxPixels * sparsity,
             [&](const Block& block) {
               thread_local std::vector<Band> bands;
               gather.sort(block, dy, dx, bands);
               const Weights turned{filter + block.item * s.out, depth, 1, s.y_channels(), s.out,
                                    s.in * s.y_channels()};
               multiply_bands(bands, turned, nullptr, block);
             });
}

}  // namespace fxstack
