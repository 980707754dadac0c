// Attention with a bias on the CPU, in fp32. ../softmax.cuh has the equations.
//
// The eight lanes of a vector are eight heads. So no lane is lost to a graph's size, a softmax
// needs no sum across lanes, and the bias is read as it lies. One job is eight heads of one graph.
#pragma once

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>

#include "dropout.h"
#include "vector.h"

namespace graphormer::cpu {

// As in ../problem.h. The bias is [pairs, heads], and the caller has checked the offsets.
struct Attention {
  int64_t graphs, heads, head_size;
  const int64_t *token_offsets, *pair_offsets;
  const float *qkv, *bias, *grad_out;
  float *out, *log_sum, *grad_qkv, *grad_bias;
  Dropout dropout;
};

// A view of a matrix for each lane.
struct Matrix {
  Floats* values;
  int64_t row_stride, column_stride;

  GRAPHORMER_INLINE Floats& operator()(int64_t row, int64_t column) const {
    return values[row * row_stride + column * column_stride];
  }
  Matrix transposed() const { return {values, column_stride, row_stride}; }
  Matrix from_row(int64_t row) const {
    return {values + row * row_stride, row_stride, column_stride};
  }
};

// c = a b, or c += a b, where c is `rows` by `columns`. It works on 4 by 2 values at once, which
// keeps the multipliers busy. At an edge it repeats the last row or column, with the same result.
template <bool kAdd>
GRAPHORMER_INLINE inline void multiply(Matrix c, Matrix a, Matrix b, int rows, int inner,
                                       int columns) {
  for (int row = 0; row < rows; row += 4) {
    const int i[4] = {row, std::min(row + 1, rows - 1), std::min(row + 2, rows - 1),
                      std::min(row + 3, rows - 1)};
    for (int column = 0; column < columns; column += 2) {
      const int j[2] = {column, std::min(column + 1, columns - 1)};
      Floats sums[8];
      for (int n = 0; n < 8; ++n) sums[n] = kAdd ? c(i[n / 2], j[n % 2]) : Floats{};
      for (int k = 0; k < inner; ++k) {
        for (int n = 0; n < 8; ++n) sums[n] += a(i[n / 2], k) * b(k, j[n % 2]);
      }
      for (int n = 0; n < 8; ++n) c(i[n / 2], j[n % 2]) = sums[n];
    }
  }
}

class Job {
 public:
  static constexpr int kRows = 32;  // of the scores at a time, so that a large graph stays in cache
  struct alignas(sizeof(Floats)) Cell {
    Floats values;
  };

  // Cells of scratch that a job needs for a graph of `size` tokens.
  static int64_t scratch_size(int64_t size, int64_t head_size) {
    return size * (7 * head_size + 2 * kRows + 1);
  }

  Job(const Attention& p, int64_t graph, int64_t head, Cell* scratch)
      : p_(p),
        first_token_(p.token_offsets[graph]),
        first_pair_(p.pair_offsets[graph]),
        head_(head),
        size_(p.token_offsets[graph + 1] - first_token_),
        d_(p.head_size),
        lanes_(std::min<int64_t>(kLanes, p.heads - head)),
        scale_(1 / std::sqrt(static_cast<float>(d_))),
        scratch_(reinterpret_cast<Floats*>(scratch)) {}

  GRAPHORMER_INLINE void forward() {
    const Matrix q = gather(p_.qkv, 3, 0), k = gather(p_.qkv, 3, 1), v = gather(p_.qkv, 3, 2);
    const Matrix out = take(size_, d_), w = take(kRows, size_);
    for (int first = 0; first < size_; first += kRows) {
      const int rows = std::min(kRows, size_ - first);
      multiply<false>(w, q.from_row(first), k.transposed(), rows, d_, size_);
      for (int row = 0; row < rows; ++row) softmax(&w(row, 0), first + row);
      multiply<false>(out.from_row(first), w, v, rows, size_, d_);
    }
    scatter(out, 1, p_.out, 1, 0);
  }

  GRAPHORMER_INLINE void backward() {
    const Matrix q = gather(p_.qkv, 3, 0), k = gather(p_.qkv, 3, 1), v = gather(p_.qkv, 3, 2);
    const Matrix grad_out = gather(p_.grad_out, 1, 0);
    const Matrix grad_q = take(size_, d_), grad_k = zeros(size_, d_), grad_v = zeros(size_, d_);
    const Matrix w = take(kRows, size_), grad_s = take(kRows, size_);
    for (int first = 0; first < size_; first += kRows) {
      const int rows = std::min(kRows, size_ - first);
      multiply<false>(w, q.from_row(first), k.transposed(), rows, d_, size_);
      multiply<false>(grad_s, grad_out.from_row(first), v.transposed(), rows, d_, size_);
      for (int row = 0; row < rows; ++row) differentiate(&w(row, 0), &grad_s(row, 0), first + row);
      multiply<false>(grad_q.from_row(first), grad_s, k, rows, size_, d_);
      multiply<true>(grad_k, grad_s.transposed(), q.from_row(first), size_, rows, d_);
      multiply<true>(grad_v, w.transposed(), grad_out.from_row(first), size_, rows, d_);
    }
    scatter(grad_q, scale_, p_.grad_qkv, 3, 0);
    scatter(grad_k, scale_, p_.grad_qkv, 3, 1);
    scatter(grad_v, 1, p_.grad_qkv, 3, 2);
  }

 private:
  // Turns row i's q.k into m w.
  GRAPHORMER_INLINE void softmax(Floats* w, int i) const {
    Floats largest = Floats{} + std::numeric_limits<float>::lowest(), total = {};
    for (int j = 0; j < size_; ++j) {
      w[j] = w[j] * scale_ + load(p_.bias + pair(i, j), lanes_);
      largest = w[j] > largest ? w[j] : largest;
    }
    for (int j = 0; j < size_; ++j) total += w[j] = exp(w[j] - largest);
    total = total == 0 ? Floats{} + 1 : total;  // every pair is masked, and the output is zero
    const Floats share = 1 / total;
    for (int j = 0; j < size_; ++j) w[j] *= share * p_.dropout.scales(pair(i, j));
    for (int lane = 0; lane < lanes_; ++lane) {
      p_.log_sum[token(i) + lane] = largest[lane] + std::log(total[lane]);
    }
  }

  // Turns row i's q.k into m w, and its grad_out.v into grad s, which it adds to grad_bias.
  GRAPHORMER_INLINE void differentiate(Floats* w, Floats* grad_s, int i) const {
    const Floats log_sum = load(p_.log_sum + token(i), lanes_);
    Floats* undropped = scratch_;  // the row that is left over
    Floats expected = {};          // grad_out.out
    for (int j = 0; j < size_; ++j) {
      undropped[j] = exp(w[j] * scale_ + load(p_.bias + pair(i, j), lanes_) - log_sum);
      w[j] = undropped[j] * p_.dropout.scales(pair(i, j));
      expected += grad_s[j] *= w[j];
    }
    for (int j = 0; j < size_; ++j) {
      grad_s[j] -= undropped[j] * expected;
      float* sum = p_.grad_bias + pair(i, j);
      store(load(sum, lanes_) + grad_s[j], sum, lanes_);
    }
  }

  // One `part` of a [tokens, parts, heads, head size] array, with its heads turned into lanes.
  GRAPHORMER_INLINE Matrix gather(const float* array, int parts, int part) {
    const Matrix matrix = take(size_, d_);
    each_square(parts, part, [&](int i, int d, int64_t at, int heads, int width) GRAPHORMER_INLINE {
      Floats square[kLanes] = {};
      for (int head = 0; head < heads; ++head) square[head] = load(array + at + head * d_, width);
      transpose(square);
      for (int n = 0; n < width; ++n) matrix(i, d + n) = square[n];
    });
    return matrix;
  }

  GRAPHORMER_INLINE void scatter(Matrix matrix, float factor, float* array, int parts,
                                 int part) const {
    each_square(parts, part, [&](int i, int d, int64_t at, int heads, int width) GRAPHORMER_INLINE {
      Floats square[kLanes] = {};
      for (int n = 0; n < width; ++n) square[n] = factor * matrix(i, d + n);
      transpose(square);
      for (int head = 0; head < heads; ++head) store(square[head], array + at + head * d_, width);
    });
  }

  // Covers each token's values with squares of 8 heads by 8 values; the last may overlap another.
  template <typename Visit>
  GRAPHORMER_INLINE void each_square(int parts, int part, Visit visit) const {
    const int width = std::min(kLanes, d_);
    for (int i = 0; i < size_; ++i) {
      const int64_t start = (((first_token_ + i) * parts + part) * p_.heads + head_) * d_;
      for (int next = 0; next < d_; next += kLanes) {
        const int d = std::min(next, d_ - width);
        if (lanes_ == kLanes && width == kLanes) {
          visit(i, d, start + d, kLanes, kLanes);  // as constants, so that its loops unroll
        } else {
          visit(i, d, start + d, lanes_, width);
        }
      }
    }
  }

  Matrix take(int64_t rows, int64_t columns) {
    scratch_ += rows * columns;
    return {scratch_ - rows * columns, columns, 1};
  }

  GRAPHORMER_INLINE Matrix zeros(int64_t rows, int64_t columns) {
    std::memset(scratch_, 0, rows * columns * sizeof(Floats));
    return take(rows, columns);
  }

  int64_t token(int i) const { return (first_token_ + i) * p_.heads + head_; }
  int64_t pair(int64_t i, int j) const { return (first_pair_ + i * size_ + j) * p_.heads + head_; }

  const Attention p_;
  const int64_t first_token_, first_pair_, head_;
  const int size_, d_, lanes_;
  const float scale_;
  Floats* scratch_;
};

// A pass over all the graphs. Each output has one writer, so `threads` does not change results.
inline void attend(const Attention& p, bool backward, int threads) {
  int64_t largest = 0;
  for (int64_t g = 0; g < p.graphs; ++g) {
    largest = std::max(largest, p.token_offsets[g + 1] - p.token_offsets[g]);
  }
  const int64_t groups = (p.heads + kLanes - 1) / kLanes;
  const int64_t each = Job::scratch_size(largest, p.head_size);
  const std::unique_ptr<Job::Cell[]> scratch(new Job::Cell[each * threads]);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int64_t number = 0; number < p.graphs * groups; ++number) {
    with_best_instructions([&]() GRAPHORMER_INLINE {
      Job job(p, number / groups, number % groups * kLanes,
              scratch.get() + each * omp_get_thread_num());
      backward ? job.backward() : job.forward();
    });
  }
}

}  // namespace graphormer::cpu
