// Attention on tensor cores, for fp16 and bf16 on sm_80 and newer. softmax.cuh has the equations.
//
// One warp owns 16 tokens of one head, and walks over its graph 16 tokens at a time. So a typical
// molecule takes one to four steps, and a large graph is spread over many warps. Operands go from
// memory straight to registers, and warps share nothing. Each output has one writer, so results
// repeat bit for bit. The bias is best laid out [heads, pairs].
#pragma once

#include "common.cuh"
#include "dropout.cuh"
#include "place.cuh"
#include "problem.h"
#include "softmax.cuh"
#include "tile.cuh"

namespace graphormer::tiles {

// A block is adjacent heads of the same tokens, whose vectors lie side by side.
constexpr int kHeadsPerBlock = kThreadsPerBlock / kWarpSize;

__host__ __device__ inline long long blocks(const Attention& p) {
  return Place<kTileRows>::workers(p) * divide_up(p.heads, kHeadsPerBlock);
}

using Scores = Sums<kTileRows>;

__device__ inline float minus_infinity() { return __int_as_float(0xFF800000); }

// A warp's view of its graph and head. Tiles are named by their first token.
template <typename Format>
struct Graph : Place<kTileRows> {
  using T = typename Format::Scalar;
  using Tile = typename Format::Tile;
  const Attention& p;

  __device__ explicit Graph(const Attention& problem)
      : Graph(problem, divide_up(problem.heads, kHeadsPerBlock)) {}

  // From a [tokens, heads, head size] array, or from one `part` of qkv. Likewise for storing.
  template <typename... Part>
  __device__ Tile load(const void* array, int first, Part... part) const {
    return Format::load(array, p.head_size, first, size, [&](int i) { return token(i, part...); });
  }

  template <typename... Part>
  __device__ void store(const Tile& tile, void* array, Part... part) const {
    Format::store(tile, array, p.head_size, self, size, [&](int i) { return token(i, part...); });
  }

  // Past the graph's end, a lane loads the last token's value: that is cheaper than a branch.
  __device__ int clamp(int i) const { return i < size ? i : size - 1; }

  // Calls visit(block, v, i, j) for each of this lane's values in one half of a tile of scores.
  template <typename Visit>
  __device__ void each_pair(int half, int first_query, int first_key, Visit visit) const {
    along_row<kTileRows>([&](int block, int v) {
      visit(block, v, first_query + row_of(half), first_key + column_of(block, v));
    });
  }

  // s_ij, with -inf for the pairs past the graph's end.
  __device__ Scores scores(const Tile& q, const Tile& k, int first_query, int first_key) const {
    T biases[2][2][2];  // all are asked for before any is used, so their latencies overlap
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      each_pair(half, first_query, first_key, [&](int block, int v, int i, int j) {
        biases[half][block][v] = static_cast<const T*>(p.bias)[bias(clamp(i), clamp(j))];
      });
    }
    Scores s = Scores().add(q, k);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      each_pair(half, first_query, first_key, [&](int block, int v, int i, int j) {
        float& score = s.values[half][block][v];
        score = p.scale * score + widen(biases[half][block][v]);
        if (i >= size || j >= size) score = minus_infinity();
      });
    }
    return s;
  }

 private:
  __device__ Graph(const Attention& problem, unsigned groups)
      : Place(problem, blockIdx.x / groups,
              blockIdx.x % groups * kHeadsPerBlock + threadIdx.x / kWarpSize),
        p(problem) {}
};

__device__ inline float quad_sum(float x) {
  return over_quad(x, [](float a, float b) { return a + b; });
}

template <typename Format>
__global__ void __launch_bounds__(kThreadsPerBlock) forward(const Attention p) {
  using T = typename Format::Scalar;
  const Graph<Format> at(p);
  if (at.size == 0) return;
  const Dropout dropout(p);

  const auto q = at.load(p.qkv, at.self, kQuery);
  typename Format::TileSums out;
  float largest[2] = {kLowest, kLowest}, total[2] = {};  // a lane totals only its own columns
  for (int other = 0; other < at.partners; other += kTileRows) {
    const auto k = at.load(p.qkv, other, kKey), values = at.load(p.qkv, other, kValue);
    Scores s = at.scores(q, k, at.self, other);
    const auto values_transposed = values.transposed();  // here, so that their load is not put off
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float most = largest[half];
      along_row<kTileRows>([&](int block, int v) { most = fmaxf(most, s.values[half][block][v]); });
      most = over_quad(most, [](float a, float b) { return fmaxf(a, b); });
      const float shrink = __expf(largest[half] - most);
      largest[half] = most;
      total[half] *= shrink;
      out.multiply_row(half, shrink);
      at.each_pair(half, at.self, other, [&](int block, int v, int i, int j) {
        const float weight = __expf(s.values[half][block][v] - most);
        total[half] += weight;
        s.values[half][block][v] = weight * dropout.scale(at.weight(i, j));
      });
    }
    out.add(s.rounded<T>(), values_transposed);
  }
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    float sum = quad_sum(total[half]);
    if (sum == 0) sum = 1;  // every pair is masked, and the output is zero
    out.multiply_row(half, 1 / sum);
    const int i = at.self + row_of(half);
    if (i < at.size && threadIdx.x % 4 == 0) p.log_sum[at.token(i)] = largest[half] + logf(sum);
  }
  at.store(out.template rounded<T>(), p.out);
}

// What the backward pass needs of 16 tokens as queries.
template <typename Format>
struct Queries {
  int first;
  typename Format::Tile q, grad_out;
  float log_sum[2], expected[2];

  __device__ Queries(const Graph<Format>& at, int first)
      : first(first), q(at.load(at.p.qkv, first, kQuery)), grad_out(at.load(at.p.grad_out, first)) {
    const auto out = at.load(at.p.out, first);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      log_sum[half] = at.p.log_sum[at.token(at.clamp(first + row_of(half)))];
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float dot = 0;
      along_row<Format::kColumns>([&](int block, int v) {
        dot += grad_out.blocks[half][block][v] * out.blocks[half][block][v];
      });
      expected[half] = quad_sum(dot);
    }
  }
};

// What it needs of 16 tokens as keys.
template <typename Format>
struct Keys {
  int first;
  typename Format::Tile k, v;

  __device__ Keys(const Graph<Format>& at, int first)
      : first(first), k(at.load(at.p.qkv, first, kKey)), v(at.load(at.p.qkv, first, kValue)) {}
};

// A PairGradient for each pair of a tile.
struct TileGradient {
  Scores weight, score;
};

template <typename Format>
__device__ TileGradient differentiate(const Graph<Format>& at, const Dropout& dropout,
                                      const Queries<Format>& queries, const Keys<Format>& keys) {
  const Scores s = at.scores(queries.q, keys.k, queries.first, keys.first);
  const Scores grad_dot_value = Scores().add(queries.grad_out, keys.v);
  TileGradient tile;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    at.each_pair(half, queries.first, keys.first, [&](int block, int v, int i, int j) {
      const PairGradient pair = graphormer::differentiate(
          s.values[half][block][v], queries.log_sum[half], dropout.scale(at.weight(i, j)),
          grad_dot_value.values[half][block][v], queries.expected[half]);
      tile.weight.values[half][block][v] = pair.weight;
      tile.score.values[half][block][v] = pair.score;
    });
  }
  return tile;
}

// The warp walks along its rows of the scores, for its queries and the bias, and down its columns,
// for its keys and values. The tile on the diagonal serves both, and is all of a small molecule.
template <typename Format>
__global__ void __launch_bounds__(kThreadsPerBlock, 3) backward(const Attention p) {
  using T = typename Format::Scalar;
  const Graph<Format> at(p);
  if (at.size == 0) return;
  const Dropout dropout(p);

  const Keys<Format> own_keys(at, at.self);
  const Queries<Format> own_queries(at, at.self);
  typename Format::TileSums grad_q, grad_k, grad_v;

  const auto add_along_rows = [&](const TileGradient& grad, const Keys<Format>& keys) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      at.each_pair(half, at.self, keys.first, [&](int block, int v, int i, int j) {
        if (i < at.size && j < at.size) {
          add_to(p.grad_bias[at.bias(i, j)], grad.score.values[half][block][v]);
        }
      });
    }
    grad_q.add(grad.score.rounded<T>(), keys.k.transposed());
  };
  const auto add_down_columns = [&](const TileGradient& grad, const Queries<Format>& queries) {
    grad_k.add(grad.score.rounded<T>().transposed(), queries.q.transposed());
    grad_v.add(grad.weight.rounded<T>().transposed(), queries.grad_out.transposed());
  };

  if (at.partners > 0) {
    const TileGradient diagonal = differentiate(at, dropout, own_queries, own_keys);
    add_along_rows(diagonal, own_keys);
    add_down_columns(diagonal, own_queries);
  }
  for (int other = 0; other < at.partners; other += kTileRows) {
    if (other == at.self) continue;
    const Keys<Format> keys(at, other);
    add_along_rows(differentiate(at, dropout, own_queries, keys), keys);
  }
  at.store(grad_q.template rounded<T>(p.scale), p.grad_qkv, kQuery);
  for (int other = 0; other < at.partners; other += kTileRows) {
    if (other == at.self) continue;
    const Queries<Format> queries(at, other);
    add_down_columns(differentiate(at, dropout, queries, own_keys), queries);
  }
  at.store(grad_k.template rounded<T>(p.scale), p.grad_qkv, kKey);
  at.store(grad_v.template rounded<T>(), p.grad_qkv, kValue);
}

}  // namespace graphormer::tiles
