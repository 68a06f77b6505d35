// A filter or pooling window as it slides along one axis of an image.
#pragma once

#include "threads.h"

namespace fxstack {

struct Window {
  long in, out, size, stride, dilation, pad;  // `pad` is the padding before.

  long source(long o, long tap) const { return o * stride + tap * dilation - pad; }
  bool padded() const { return pad > 0 || source(out - 1, size - 1) >= in; }
  // The taps of output o that are inside the image, and the outputs for which a tap is.
  Range taps_of(long o) const { return inside(source(o, 0), dilation, size); }
  Range outputs_of(long tap) const { return inside(source(0, tap), stride, out); }
  // The outputs whose windows may reach these inputs.
  Range outputs_touching(Range inputs) const {
    return {ceil_div(std::max(0L, inputs.begin - source(0, size - 1)), stride),
            std::min(out, ceil_div(inputs.end + pad, stride))};
  }

 private:
  Range inside(long start, long step, long count) const {
    const long end = std::min(count, ceil_div(std::max(0L, in - start), step));
    return {std::min(end, ceil_div(std::max(0L, -start), step)), end};
  }
};

}  // namespace fxstack
