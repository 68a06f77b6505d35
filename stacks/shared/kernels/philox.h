// Philox 4x32-10 (Salmon et al., SC 2011), giving the same floats as TensorFlow's uniform distribution.
#pragma once

#include <cstdint>

#include "threads.h"

namespace fxstack {

using Counter = unsigned __int128;

// n floats in [0, 1). Each value of the counter, from `counter` on, gives four.
void uniform(Threads& threads, uint64_t key, Counter counter, long n, float* out);

}  // namespace fxstack
