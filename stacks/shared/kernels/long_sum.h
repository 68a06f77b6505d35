// Sums whose error does not grow with their length. In one chain of floats, each term loses more of its
// digits as the sum grows, and after 2^24 equal terms it loses them all.
#pragma once

#include "threads.h"
#include "vec.h"

namespace fxstack {

// Looks after `rows` rows of n sums, at row(i), to which the caller adds one block of terms after another.
// Every so often it moves the sums into totals of its own, and leaves in their place what that rounded away.
// A sum of few blocks costs no memory and no pass.
class LongSum {
 public:
  static constexpr long kChain = 32;

  LongSum() = default;
  // `chain` is the number of blocks between two moves.
  explicit LongSum(long chain) : chain_(chain) {}

  // Call this before each block, the first included.
  template <class Row>
  void next_block(long rows, long n, Row row) {
    if (blocks_ && blocks_ % chain_ == 0) {
      if (blocks_ == chain_) fill(totals_.reserve(rows * n), rows * n, 0);
      for (long i = 0; i < rows; ++i) move(totals_.data() + i * n, n, row(i));
    }
    ++blocks_;
  }

  // Leaves the whole sums in the rows.
  template <class Row>
  void finish(long rows, long n, Row row) const {
    if (blocks_ <= chain_) return;
    for (long i = 0; i < rows; ++i) add_to(row(i), n, totals_.data() + i * n);
  }

 private:
  static void move(float* totals, long n, float* sums) {
    for (long i = 0; i < n; i += kLanes) {
      const Mask lanes = first(n - i);
      const Vec a = load(totals + i, lanes), b = load(sums + i, lanes), total = a + b;
      const Vec taken = total - a, lost = (a - (total - taken)) + (b - taken);
      store(totals + i, total, lanes);
      // An infinite total makes `lost` NaN, but must stay infinite.
      store(sums + i, select(equal(lost, lost), lost, splat(0)), lanes);
    }
  }

  Buffer totals_;
  long chain_ = kChain, blocks_ = 0;
};

// Adds the n floats at part(1) to part(parts - 1) into those at part(0), in pairs. It overwrites the others.
template <class Part>
void add_in_pairs(long parts, long n, Part part) {
  for (long apart = 1; apart < parts; apart *= 2)
    for (long i = 0; i + apart < parts; i += 2 * apart) add_to(part(i), n, part(i + apart));
}

}  // namespace fxstack
