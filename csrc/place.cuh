// Which tokens a worker owns, and where their graph lies in the packed arrays.
#pragma once

#include "problem.h"

namespace graphormer {

enum Part { kQuery, kKey, kValue };

// A worker (a thread or a warp) owns up to kTokens adjacent tokens of one graph, for one head.
// Workers are numbered so that each finds its graph from the token offsets alone. The filler counts
// as one more graph, whose tokens attend to nothing.
template <int kTokens>
class Place {
 public:
  int self = 0;      // the first token that the worker owns, numbered within its graph
  int size = 0;      // tokens in that graph; 0 if the worker has nothing to do
  int partners = 0;  // tokens to attend to: `size`, or 0 in the filler

  __host__ __device__ static long long workers(const Attention& p) {
    return first_worker(p.tokens, p.graphs + 1);
  }

  __device__ Place(const Attention& p, unsigned worker, int head) : p_(p), head_(head) {
    if (head >= p.heads) return;
    int graph = 0;  // the last one whose first worker is at or before this one
    for (int end = p.graphs + 1; end - graph > 1;) {
      const int middle = (graph + end) >> 1;
      if (first_worker(p.token_offsets[middle], middle) <= worker) {
        graph = middle;
      } else {
        end = middle;
      }
    }
    const bool filler = graph == p.graphs;
    const long long start = p.token_offsets[graph], first_pair = p.pair_offsets[graph];
    const long long stop = filler ? p.tokens : p.token_offsets[graph + 1];

    // The host cannot read the offsets without waiting for the GPU, so they are checked here.
    if (start < 0 || start >= stop || stop > p.tokens) return;
    const int count = static_cast<int>(stop - start);
    const long long own = (1LL * worker - first_worker(start, graph)) * kTokens;
    if (own < 0 || own >= count) return;
    if (!filler && (first_pair < 0 || first_pair > p.pairs - 1LL * count * count)) return;
    self = static_cast<int>(own);
    size = count;
    partners = filler ? 0 : size;
    first_token_ = static_cast<unsigned>(start);
    first_pair_ = static_cast<unsigned>(first_pair);
  }

  // For this head and the graph's token i: its index in a [tokens, heads] array, and in qkv.
  __device__ unsigned token(int i) const { return (first_token_ + i) * p_.heads + head_; }
  __device__ unsigned token(int i, Part part) const {
    return ((first_token_ + i) * 3 + part) * p_.heads + head_;
  }

  // For this head and the graph's pair (i, j): its number for dropout, and its index in the bias.
  __device__ unsigned weight(int i, int j) const { return pair(i, j) * p_.heads + head_; }
  __device__ unsigned bias(int i, int j) const {
    return pair(i, j) * p_.pair_stride + head_ * p_.head_stride;
  }

 private:
  // A graph need not start on a multiple of kTokens, so each is given one worker to spare.
  __host__ __device__ static unsigned first_worker(long long first_token, int graph) {
    return static_cast<unsigned>(first_token) / kTokens + (kTokens == 1 ? 0 : graph);
  }

  __device__ unsigned pair(unsigned i, unsigned j) const { return first_pair_ + i * size + j; }

  const Attention& p_;
  unsigned head_, first_token_ = 0, first_pair_ = 0;
};

}  // namespace graphormer
