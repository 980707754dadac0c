// Attention with a bias, forward and backward. For each head, within each graph:
//
//   s_ij = scale q_i.k_j + bias_ij     w_ij = softmax_j(s_ij)     out_i = sum_j m_ij w_ij v_j
//
// where m is the dropout mask. One thread owns one token of one head, and walks over its graph in
// fp32. Nothing of size pairs is stored but the bias and its gradient. Threads share nothing and
// each output has one writer, so there are no atomics and results repeat bit for bit.
#pragma once

#include "dropout.cuh"
#include "place.cuh"
#include "problem.h"
#include "row.cuh"

namespace graphormer {

// Not -inf, so that a masked score less this is -inf and not NaN.
constexpr float kLowest = -3.402823466e38f;

// The softmax is computed online: the sums so far are rescaled whenever a larger score turns up.
template <typename R>
__global__ void __launch_bounds__(kThreadsPerBlock) forward(const Problem p) {
  const Place at(p);
  if (at.size == 0) return;
  const Dropout dropout(p);
  const auto* bias = static_cast<const typename R::Scalar*>(p.bias);
  const int i = at.self, d = p.head_size;

  const R q = R::load(p.qkv, at.token(i, kQuery), d);
  R out;
  float largest = kLowest, total = 0;
  for (int j = 0; j < at.size; ++j) {
    const long long ij = at.pair(i, j);
    const float score = p.scale * q.dot(R::load(p.qkv, at.token(j, kKey), d)) + widen(bias[ij]);
    const float new_largest = fmaxf(largest, score);
    const float shrink = __expf(largest - new_largest), weight = __expf(score - new_largest);
    largest = new_largest;
    total = total * shrink + weight;
    out.multiply(shrink);
    out.add(weight * dropout.scale(ij), R::load(p.qkv, at.token(j, kValue), d));
  }
  if (total == 0) total = 1;  // every pair is masked, and the output is zero
  out.multiply(1 / total);
  out.store(p.out, at.token(i), d);
  p.log_sum[at.token(i)] = largest + logf(total);
}

// What both halves of the backward pass need to know about the pair (i, j).
struct PairGradient {
  float weight;  // m_ij w_ij
  float score;   // grad s_ij = w_ij (m_ij grad_out_i.v_j - grad_out_i.out_i)
};

__device__ inline PairGradient differentiate(float score, float log_sum, float mask,
                                             float grad_dot_value, float expected) {
  const float weight = __expf(score - log_sum);
  return {mask * weight, weight * (mask * grad_dot_value - expected)};
}

// Sums along row i: grad q_i = scale sum_j grad s_ij k_j. Also grad bias_ij = grad s_ij.
template <typename R>
__global__ void __launch_bounds__(kThreadsPerBlock) backward_rows(const Problem p) {
  const Place at(p);
  if (at.size == 0) return;
  const Dropout dropout(p);
  const auto* bias = static_cast<const typename R::Scalar*>(p.bias);
  auto* grad_bias = static_cast<typename R::Scalar*>(p.grad_bias);
  const int i = at.self, d = p.head_size;

  const R q = R::load(p.qkv, at.token(i, kQuery), d);
  const R grad_out = R::load(p.grad_out, at.token(i), d);
  const float log_sum = p.log_sum[at.token(i)];
  const float expected = grad_out.dot(R::load(p.out, at.token(i), d));
  p.expected[at.token(i)] = expected;
  R grad_q;
  for (int j = 0; j < at.size; ++j) {
    const long long ij = at.pair(i, j);
    const float grad_dot_value = grad_out.dot(R::load(p.qkv, at.token(j, kValue), d));
    const R k = R::load(p.qkv, at.token(j, kKey), d);
    const PairGradient grad = differentiate(p.scale * q.dot(k) + widen(bias[ij]), log_sum,
                                            dropout.scale(ij), grad_dot_value, expected);
    narrow(grad.score, grad_bias[ij]);
    grad_q.add(grad.score, k);
  }
  grad_q.multiply(p.scale);
  grad_q.store(p.grad_qkv, at.token(i, kQuery), d);
}

// Sums down column j: grad k_j = scale sum_i grad s_ij q_i, and grad v_j = sum_i m_ij w_ij grad_out_i.
// It runs after backward_rows, whose `expected` it reads. It recomputes grad s, since the copy in
// grad_bias may have been rounded to 16 bits.
template <typename R>
__global__ void __launch_bounds__(kThreadsPerBlock) backward_columns(const Problem p) {
  const Place at(p);
  if (at.size == 0) return;
  const Dropout dropout(p);
  const auto* bias = static_cast<const typename R::Scalar*>(p.bias);
  const int j = at.self, d = p.head_size;

  const R k = R::load(p.qkv, at.token(j, kKey), d);
  const R v = R::load(p.qkv, at.token(j, kValue), d);
  R grad_k, grad_v;
  for (int i = 0; i < at.size; ++i) {
    const long long ij = at.pair(i, j);
    const R q = R::load(p.qkv, at.token(i, kQuery), d);
    const R grad_out = R::load(p.grad_out, at.token(i), d);
    const PairGradient grad =
        differentiate(p.scale * q.dot(k) + widen(bias[ij]), p.log_sum[at.token(i)],
                      dropout.scale(ij), grad_out.dot(v), p.expected[at.token(i)]);
    grad_k.add(grad.score, q);
    grad_v.add(grad.weight, grad_out);
  }
  grad_k.multiply(p.scale);
  grad_k.store(p.grad_qkv, at.token(j, kKey), d);
  grad_v.store(p.grad_qkv, at.token(j, kValue), d);
}

}  // namespace graphormer
