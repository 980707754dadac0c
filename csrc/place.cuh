// Which token and head a thread works on, and where that token's graph lies in the packed arrays.
#pragma once

#include "problem.h"

namespace graphormer {

// A warp is 8 heads of 4 adjacent tokens. Those tokens are mostly of one graph, so their loads of a
// key or value coincide, and the 8 heads' rows lie side by side.
constexpr int kHeadsPerBlock = 8;
constexpr int kTokensPerBlock = 16;
constexpr int kThreadsPerBlock = kHeadsPerBlock * kTokensPerBlock;

enum Part { kQuery, kKey, kValue };

struct Place {
  int self;  // this thread's token, numbered within its graph
  int size;  // tokens in that graph; 0 if the thread has nothing to do

  __device__ explicit Place(const Problem& p) : self(0), size(0), heads_(p.heads) {
    const long long token = 1LL * blockIdx.x * kTokensPerBlock + threadIdx.y;
    head_ = blockIdx.y * kHeadsPerBlock + threadIdx.x;
    if (token >= p.tokens || head_ >= p.heads) return;

    int graph = 0;  // the last one that starts at or before the token
    for (int end = p.graphs; end - graph > 1;) {
      const int middle = graph + (end - graph) / 2;
      if (p.token_offsets[middle] <= token) {
        graph = middle;
      } else {
        end = middle;
      }
    }
    first_token_ = p.token_offsets[graph];
    first_pair_ = p.pair_offsets[graph];

    // The host cannot read the offsets without waiting for the GPU, so they are checked here.
    const long long stop = p.token_offsets[graph + 1];
    if (first_token_ < 0 || token < first_token_ || token >= stop || stop > p.tokens) return;
    const long long count = stop - first_token_;
    if (first_pair_ < 0 || first_pair_ > p.pairs - count * count) return;
    self = static_cast<int>(token - first_token_);
    size = static_cast<int>(count);
  }

  // For this head and the graph's token i: its index in a [tokens, heads] array, and in qkv.
  __device__ long long token(int i) const { return (first_token_ + i) * heads_ + head_; }
  __device__ long long token(int i, Part part) const {
    return ((first_token_ + i) * 3 + part) * heads_ + head_;
  }

  // For this head and the graph's pair (i, j): its index in a [pairs, heads] array.
  __device__ long long pair(int i, int j) const {
    return (first_pair_ + 1LL * i * size + j) * heads_ + head_;
  }

 private:
  int heads_, head_;
  long long first_token_ = 0, first_pair_ = 0;
};

}  // namespace graphormer
