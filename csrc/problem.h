// The operators' arguments, as the kernels receive them. Untyped arrays hold `dtype`.
#pragma once

namespace graphormer {

constexpr int kMaxHeadSize = 64;
constexpr int kAlignment = 16;  // bytes, of qkv, out and their gradients

// Indices are 32 bits wide. With 64, address arithmetic would swamp the products.
constexpr long long kMaxValues = 0x7FFFFFFF;  // in one array

enum class Dtype { kFloat, kHalf, kBFloat16 };

// Attention with a bias over packed graphs. Tokens past the last graph are filler, and get zeros.
struct Attention {
  Dtype dtype;
  int graphs, tokens, heads, head_size;
  long long pairs;
  const long long* token_offsets;  // [graphs + 1]
  const long long* pair_offsets;   // [graphs + 1]
  const void* qkv;                 // [tokens, 3, heads, head_size]
  float scale;                     // 1 / sqrt(head_size)

  const void* bias;  // [pairs, heads], or its transpose
  unsigned pair_stride, head_stride;

  const int* seed;  // may be null if nothing is dropped
  int drop_below;   // a weight is dropped if its hash is less than this
  float keep_scale;

  // Written by the forward pass, and read by the backward pass.
  void* out;       // [tokens, heads, head_size]
  float* log_sum;  // [tokens, heads] the log of each softmax's denominator

  // The backward pass only.
  const void* grad_out;
  void* grad_qkv;
  float* grad_bias;  // laid out as the bias. It is added to, so all layers can share it
  float* expected;   // [tokens, heads] scratch: grad_out . out
};

// out[i] = sum over the terms n of table[first_row + n * rows_per_term + indices[i][n]].
struct Lookup {
  Dtype dtype;
  int items, terms, rows, columns, first_row, rows_per_term;
  const short* indices;  // [items, terms]

  // The forward pass only.
  const void* table;  // [rows, columns]
  void* out;          // [items, columns]

  // The backward pass only. The items are cut into parts, each with a gradient table of its own.
  const void* grad_out;
  int parts;
  float* grad_tables;  // [parts, rows, columns], zeroed
};

}  // namespace graphormer
