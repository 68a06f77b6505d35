// Copies that put a block of an operand in the order in which the tiles read it.
#pragma once

namespace fxstack {

// A panel holds `depth` rows of `width` floats, at most kPanel, each padded with zeros to whole vectors.
void pack_panel(float* panel, const float* b, long stride, long depth, long width);
// The same from the rows at rows[k] + column.
void pack_panel(float* panel, const float* const* rows, long column, long depth, long width);

// Strip s holds, for each k, the kStrip floats at rows[k] + column + s * kStrip.
void pack_strips(float* strips, const float* const* rows, long column, long depth, long width);

// out[j * out_stride + i] = in[i * in_stride + j]. With `pad`, out's rows are filled to whole vectors.
void transpose(float* out, long out_stride, const float* in, long in_stride, long rows, long columns,
               bool pad);

}  // namespace fxstack
