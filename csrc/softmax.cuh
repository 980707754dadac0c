// Attention with a bias, for each head and within each graph, and its derivative:
//
//   s_ij = scale q_i.k_j + bias_ij     w_ij = softmax_j(s_ij)     out_i = sum_j m_ij w_ij v_j
//
// where m is the dropout mask. The forward pass computes the softmax online: its sums are rescaled
// whenever a larger score turns up. The backward pass rebuilds w from each row's log-sum, so
// nothing of size pairs is stored but the bias and its gradient.
#pragma once

namespace graphormer {

// The largest score before any is seen. Not -inf, so that a masked score less this is not NaN.
constexpr float kLowest = -3.402823466e38f;

// What the backward pass needs to know about the pair (i, j). From these,
//   grad q_i = scale sum_j score k_j      grad bias_ij = score
//   grad k_j = scale sum_i score q_i      grad v_j = sum_i weight grad_out_i
struct PairGradient {
  float weight;  // m_ij w_ij
  float score;   // grad s_ij = w_ij (m_ij grad_out_i.v_j - grad_out_i.out_i)
};

__device__ inline PairGradient differentiate(float score, float log_sum, float mask,
                                             float grad_dot_value, float expected) {
  const float weight = __expf(score - log_sum);
  return {mask * weight, weight * (mask * grad_dot_value - expected)};
}

}  // namespace graphormer
