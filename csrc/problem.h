// The arguments of attention with a bias over packed graphs, as the kernels receive them.
#pragma once

namespace graphormer {

constexpr int kMaxHeadSize = 64;
constexpr int kAlignment = 16;  // bytes, of qkv, out and their gradients

enum class Dtype { kFloat, kHalf, kBFloat16 };

// All arrays are contiguous. The untyped ones hold `dtype`.
struct Problem {
  Dtype dtype;
  int graphs, tokens, heads, head_size;
  long long pairs;
  const long long* token_offsets;  // [graphs + 1]
  const long long* pair_offsets;   // [graphs + 1]
  const void* qkv;                 // [tokens, 3, heads, head_size]
  const void* bias;                // [pairs, heads]
  float scale;                     // 1 / sqrt(head_size)

  const int* seed;  // null for no dropout
  int drop_below;   // a weight is dropped if its hash is less than this
  float keep_scale;

  // Written by the forward pass, and read by the backward pass.
  void* out;       // [tokens, heads, head_size]
  float* log_sum;  // [tokens, heads] the log of each softmax's denominator

  // The backward pass only.
  const void* grad_out;
  void* grad_qkv;
  void* grad_bias;
  float* expected;  // [tokens, heads] scratch: grad_out . out
};

}  // namespace graphormer
