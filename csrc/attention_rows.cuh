// Attention without tensor cores: the V100's kernels, and every GPU's for fp32 and odd head sizes.
// softmax.cuh has the equations.
//
// One thread owns one token of one head, and walks over its graph. Threads share nothing and each
// output has one writer, so results repeat bit for bit. The bias is best laid out [pairs, heads].
#pragma once

#include "common.cuh"
#include "dropout.cuh"
#include "place.cuh"
#include "problem.h"
#include "row.cuh"
#include "softmax.cuh"

namespace graphormer::rows {

// A warp is 8 heads of 4 adjacent tokens. Those tokens are mostly of one graph, so their loads of a
// key or value coincide, and the 8 heads' rows lie side by side.
constexpr int kHeadsPerBlock = 8;
constexpr int kTokensPerBlock = kThreadsPerBlock / kHeadsPerBlock;

__host__ __device__ inline long long blocks(const Attention& p) {
  return divide_up(Place<1>::workers(p), kTokensPerBlock) * divide_up(p.heads, kHeadsPerBlock);
}

__device__ inline Place<1> place(const Attention& p) {
  const unsigned groups = divide_up(p.heads, kHeadsPerBlock);
  return Place<1>(p, blockIdx.x / groups * kTokensPerBlock + threadIdx.x / kHeadsPerBlock,
                  blockIdx.x % groups * kHeadsPerBlock + threadIdx.x % kHeadsPerBlock);
}

template <typename R>
__global__ void __launch_bounds__(kThreadsPerBlock) forward(const Attention p) {
  const auto at = place(p);
  if (at.size == 0) return;
  const Dropout dropout(p);
  const auto* bias = static_cast<const typename R::Scalar*>(p.bias);
  const int i = at.self, d = p.head_size;

  const R q = R::load(p.qkv, at.token(i, kQuery), d);
  R out;
  float largest = kLowest, total = 0;
  for (int j = 0; j < at.partners; ++j) {
    const float score =
        p.scale * q.dot(R::load(p.qkv, at.token(j, kKey), d)) + widen(bias[at.bias(i, j)]);
    const float new_largest = fmaxf(largest, score);
    const float shrink = __expf(largest - new_largest), weight = __expf(score - new_largest);
    largest = new_largest;
    total = total * shrink + weight;
    out.multiply(shrink);
    out.add(weight * dropout.scale(at.weight(i, j)), R::load(p.qkv, at.token(j, kValue), d));
  }
  if (total == 0) total = 1;  // every pair is masked, and the output is zero
  out.multiply(1 / total);
  out.store(p.out, at.token(i), d);
  p.log_sum[at.token(i)] = largest + logf(total);
}

// Sums along row i of the scores, for the gradients of its query and of the bias.
template <typename R>
__global__ void __launch_bounds__(kThreadsPerBlock) backward_queries(const Attention p) {
  const auto at = place(p);
  if (at.size == 0) return;
  const Dropout dropout(p);
  const auto* bias = static_cast<const typename R::Scalar*>(p.bias);
  const int i = at.self, d = p.head_size;

  const R q = R::load(p.qkv, at.token(i, kQuery), d);
  const R grad_out = R::load(p.grad_out, at.token(i), d);
  const float log_sum = p.log_sum[at.token(i)];
  const float expected = grad_out.dot(R::load(p.out, at.token(i), d));
  p.expected[at.token(i)] = expected;
  R grad_q;
  for (int j = 0; j < at.partners; ++j) {
    const float grad_dot_value = grad_out.dot(R::load(p.qkv, at.token(j, kValue), d));
    const R k = R::load(p.qkv, at.token(j, kKey), d);
    const PairGradient grad =
        differentiate(p.scale * q.dot(k) + widen(bias[at.bias(i, j)]), log_sum,
                      dropout.scale(at.weight(i, j)), grad_dot_value, expected);
    add_to(p.grad_bias[at.bias(i, j)], grad.score);
    grad_q.add(grad.score, k);
  }
  grad_q.multiply(p.scale);
  grad_q.store(p.grad_qkv, at.token(i, kQuery), d);
}

// Sums down column j, for the gradients of its key and value. It runs after backward_queries, whose
// `expected` it reads.
template <typename R>
__global__ void __launch_bounds__(kThreadsPerBlock) backward_keys(const Attention p) {
  const auto at = place(p);
  if (at.size == 0) return;
  const Dropout dropout(p);
  const auto* bias = static_cast<const typename R::Scalar*>(p.bias);
  const int j = at.self, d = p.head_size;

  const R k = R::load(p.qkv, at.token(j, kKey), d);
  const R v = R::load(p.qkv, at.token(j, kValue), d);
  R grad_k, grad_v;
  for (int i = 0; i < at.partners; ++i) {
    const R q = R::load(p.qkv, at.token(i, kQuery), d);
    const R grad_out = R::load(p.grad_out, at.token(i), d);
    const PairGradient grad =
        differentiate(p.scale * q.dot(k) + widen(bias[at.bias(i, j)]), p.log_sum[at.token(i)],
                      dropout.scale(at.weight(i, j)), grad_out.dot(v), p.expected[at.token(i)]);
    grad_k.add(grad.score, q);
    grad_v.add(grad.weight, grad_out);
  }
  grad_k.multiply(p.scale);
  grad_k.store(p.grad_qkv, at.token(j, kKey), d);
  grad_v.store(p.grad_qkv, at.token(j, kValue), d);
}

}  // namespace graphormer::rows
