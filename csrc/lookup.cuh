// Sums of rows from a small table, and the table's gradient. problem.h has the equation.
#pragma once

#include "common.cuh"
#include "problem.h"

namespace graphormer::lookup {

__host__ __device__ inline long long forward_blocks(const Lookup& p) {
  return divide_up(1LL * p.items * p.columns, kThreadsPerBlock);
}

__host__ __device__ inline long long backward_blocks(const Lookup& p) {
  return divide_up(1LL * p.parts * p.terms * p.columns, kThreadsPerBlock);
}

__device__ inline unsigned thread_number() { return blockIdx.x * kThreadsPerBlock + threadIdx.x; }

// Or -1, if that is outside the table.
__device__ inline int row_for(const Lookup& p, unsigned item, unsigned term) {
  const int row = p.first_row + term * p.rows_per_term + p.indices[item * p.terms + term];
  return 0 <= row && row < p.rows ? row : -1;
}

// One thread for each value of the output. An index outside the table gives NaN.
template <typename T>
__global__ void __launch_bounds__(kThreadsPerBlock) forward(const Lookup p) {
  const unsigned at = thread_number(), columns = p.columns, item = at / columns;
  if (item >= static_cast<unsigned>(p.items)) return;
  const T* column = static_cast<const T*>(p.table) + at % columns;
  float sum = 0;
  for (int term = 0; term < p.terms; ++term) {
    const int row = row_for(p, item, term);
    sum += row < 0 ? nanf("") : widen(column[row * columns]);
  }
  narrow(sum, static_cast<T*>(p.out)[at]);
}

// Hundreds of thousands of items fall on a few dozen rows, so one shared table would be a queue of
// atomic additions, in an order that changes from run to run. Instead one thread takes one column
// of one term through a part of the items, and adds to that part's own table.
template <typename T>
__global__ void __launch_bounds__(kThreadsPerBlock) backward(const Lookup p) {
  constexpr int kAtOnce = 16;  // loads in flight, to hide their latency
  const unsigned at = thread_number(), columns = p.columns, terms = p.terms;
  const unsigned column = at % columns, term = at / columns % terms, part = at / columns / terms;
  if (part >= static_cast<unsigned>(p.parts)) return;
  const T* grad_out = static_cast<const T*>(p.grad_out) + column;
  float* grad_table = p.grad_tables + part * p.rows * columns + column;

  int row = -1;   // of the latest item
  float sum = 0;  // over the run of items with that row
  const auto end_run = [&] {
    if (row >= 0) add_to(grad_table[row * columns], sum);
    sum = 0;
  };
  const unsigned stop = 1LL * p.items * (part + 1) / p.parts;
  for (unsigned first = 1LL * p.items * part / p.parts; first < stop; first += kAtOnce) {
    int rows[kAtOnce];
    float values[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const unsigned item = first + i < stop ? first + i : first;  // no branch around a load
      rows[i] = row_for(p, item, term);
      values[i] = widen(grad_out[item * columns]);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (first + i >= stop) break;
      if (rows[i] != row) end_run();
      row = rows[i];
      sum += values[i];
    }
  }
  end_run();
}

}  // namespace graphormer::lookup
