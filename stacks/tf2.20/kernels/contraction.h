// Products of two tensors over any axes: what MatMul, BatchMatMul and Einsum have in common.
#pragma once

#include <optional>

#include "axes.h"

namespace fxstack {

// For each index of `batch`, C[m][n] = sum over k of A[m][k] B[k][n]. C's stride in n is 1.
struct Matmul {
  Axes batch;
  Axis m, n, k;
};

// A must have stride 1 in k, and B in n or k; or else A in m and B in n, with no bias.
void matmul(Threads& threads, const Matmul& shape, const float* a, const float* b, const float* bias, float* c);

struct Contraction {
  Matmul product;
  bool swap;     // Whether the second operand is the product's A.
  Axes copy[2];  // If not empty, how A or B is first copied, from strides `a` to strides `c`.
};

// Takes C's axes in order, then the summed ones; each is in at least two tensors. Gives nothing for products too
// thin for vectors.
std::optional<Contraction> plan_contraction(Axes axes);

// `bias`, if not null, goes along C's last axis, which must be the product's whole n.
void contract(Threads& threads, const Contraction& plan, const float* a, const float* b, const float* bias, float* c);

}  // namespace fxstack
