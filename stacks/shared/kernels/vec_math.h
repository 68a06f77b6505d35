// Transcendental functions of vectors, to within a few units in the last place.
#pragma once

#include "vec.h"

namespace fxstack {

// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
FX_INLINE Vec polynomial(Vec x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return fma(polynomial(x, rest...), x, splat(c0));
  }
}

// Splits e^x into 2^n (1 + rest), by Taylor's series on what is left of x after n ln 2.
FX_INLINE Vec exp_rest(Vec x, Vec& n) {
  n = nearest(x * splat(1.44269504f));
  // ln 2 in two parts, of which the first times n is exact.
  const Vec r = fma(n, splat(-1.42860677e-6f), fma(n, splat(-0.693145752f), x));
  return fma(r * r, polynomial(r, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040), r);
}

FX_INLINE Vec exp(Vec x) {
  Vec n;
  const Vec rest = exp_rest(min(max(x, splat(-105)), splat(89)), n);
  return times_power_of_2(rest + splat(1), n);
}

// From e^2x - 1, computed without cancellation near zero. Beyond 10 the result rounds to 1.
FX_INLINE Vec tanh(Vec x) {
  Vec n;
  const Vec rest = exp_rest(min(max(x + x, splat(-20)), splat(20)), n), power = times_power_of_2(splat(1), n);
  const Vec e = fma(rest, power, power - splat(1));
  return quick_divide(e, e + splat(2));
}

// atanh(erf(x)) / x is nearly a polynomial in x^2. This is a minimax fit up to 4, where erf rounds to 1.
FX_INLINE Vec erf(Vec x) {
  x = min(max(x, splat(-4)), splat(4));
  return tanh(x * polynomial(x * x, 1.12837927f, 0.102769054f, -1.91825327e-4f, -6.19791255e-4f,
                             8.76405984e-5f, -5.6691603e-6f, 1.41901857e-7f));
}

}  // namespace fxstack
