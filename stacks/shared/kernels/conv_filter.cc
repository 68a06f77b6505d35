// The filter's gradient: a sum over pixels of outer products.
#include "conv.h"
#include "gemm.h"

namespace fxstack {
namespace {

// One result for each group and tap, over the pixels for which that tap is inside the image.
void by_tap(Threads& threads, const Conv& s, const float* x, const float* dy, float* dfilter) {
  const auto depth = [&](long item) {
    const long tap = item / s.groups;
    return s.batch * s.h.outputs_of(tap / s.w.size).size() * s.w.outputs_of(tap % s.w.size).size();
  };
  const auto result = [&](long item) {
    return dfilter + item / s.groups * s.in * s.y_channels() + item % s.groups * s.out;
  };
  const auto locate = [&](long item, long k, long count, const float** a, const float** b) {
    const long group = item % s.groups, i = item / s.groups / s.w.size, j = item / s.groups % s.w.size;
    const Range down = s.h.outputs_of(i), across = s.w.outputs_of(j);
    const long a_step = s.w.stride * s.x_channels(), b_step = s.y_channels();
    long image = k / across.size() / down.size(), oh = down.begin + k / across.size() % down.size();
    for (long ow = across.begin + k % across.size(); count > 0; ow = across.begin) {
      const float* from_x =
          x + ((image * s.h.in + s.h.source(oh, i)) * s.w.in + s.w.source(ow, j)) * s.x_channels();
      const float* from_dy = dy + ((image * s.h.out + oh) * s.w.out + ow) * b_step;
      const long pixels = std::min(count, across.end - ow);
      for (long p = 0; p < pixels; ++p) {
        *a++ = from_x + group * s.in + p * a_step;
        *b++ = from_dy + group * s.out + p * b_step;
      }
      count -= pixels;
      if (++oh == down.end) oh = down.begin, ++image;
    }
  };
  sum_outer_products(threads,
                     {s.taps() * s.groups, s.in, s.out, s.y_channels(), s.y_pixels(), depth, result, locate});
  if (s.padded()) add_padding_nans_filter_gradient(threads, s, dy, dfilter);
}

// A few channels do not fill a tile, so this copies whole patches, a block at a time, and has one result.
void by_patch(Threads& threads, const Conv& s, const float* x, const float* dy, float* dfilter) {
  const long patch = s.taps() * s.in, patch_line = s.w.size * s.in, line = s.w.in * s.in;
  const auto locate = [&](long, long k, long count, const float** a, const float** b) {
    thread_local Buffer scratch;
    float* to = scratch.reserve(count * patch);
    for (const long end = k + count; k < end;) {
      const long image = k / s.w.out / s.h.out, oh = k / s.w.out % s.h.out;
      const Range down = s.h.taps_of(oh);
      for (long ow = k % s.w.out; ow < s.w.out && k < end; ++ow, ++k, to += patch) {
        const Range across = s.w.taps_of(ow);
        if (down.size() * across.size() < s.taps()) fill(to, patch, 0);
        const float* from =
            x + (image * s.h.in + s.h.source(oh, down.begin)) * line + s.w.source(ow, across.begin) * s.in;
        const long from_step = s.h.dilation * line;
        for (long j = 0, floats = across.size() * s.in; j < floats; j += kLanes) {
          const Mask lanes = first(floats - j);
          float* part = to + down.begin * patch_line + across.begin * s.in + j;
          for (long i = 0; i < down.size(); ++i)
            store(part + i * patch_line, load(from + j + i * from_step, lanes), lanes);
        }
        *a++ = to;
        *b++ = dy + k * s.out;
      }
    }
  };
  sum_outer_products(threads, {1, patch, s.out, s.out, s.y_pixels(), [&](long) { return s.y_pixels(); },
                               [&](long) { return dfilter; }, locate});
}

}  // namespace

void conv_filter_gradient(Threads& threads, const Conv& s, const float* x, const float* dy, float* dfilter) {
  if (const auto plan = s.as_product({{s.in, 1, 0, s.out}, {s.out, 0, 1, 1}, {s.y_pixels(), s.in, s.out, 0}}))
    return contract(threads, *plan, x, dy, dfilter);
  const bool patches =
      s.in < kLanes && s.taps() > 1 && s.taps() * s.in <= 1024 && s.groups == 1 && s.w.dilation == 1;
  (patches ? by_patch : by_tap)(threads, s, x, dy, dfilter);
}

}  // namespace fxstack
