// The two instructions that csrc/warp.cuh gives in assembly, written from the PTX manual's tables
// of which lane holds which element. There, a lane's group is lane / 4, and its place lane % 4.
#pragma once

#include "cuda_runtime.h"
#include "warp.cuh"

namespace graphormer {

// movmatrix.m8n8.trans: before and after, a group holds a row, and each place two of its columns.
template <typename T>
Two<T> transpose(Two<T> block) {
  const auto* lanes = shim::Warp::exchange(-1, {block[0], block[1]});
  const auto source = [&](int row, int column) { return lanes[4 * row + column / 2][column % 2]; };
  const int row = shim::Warp::lane() / 4, column = shim::Warp::lane() % 4 * 2;
  narrow({source(column, row), source(column + 1, row)}, block);
  return block;
}

// mma.m16n8k16.row.col. The arguments are the instruction's registers, in its order.
template <typename T>
void add_product(float (&d01)[2], float (&d23)[2], Two<T> a01, Two<T> a23, Two<T> a45, Two<T> a67,
                 Two<T> b01, Two<T> b23) {
  const auto* lanes = shim::Warp::exchange(-2, {a01[0], a01[1], a23[0], a23[1], a45[0], a45[1],
                                                a67[0], a67[1], b01[0], b01[1], b23[0], b23[1]});
  float* const d[4] = {&d01[0], &d01[1], &d23[0], &d23[1]};
  const int group = shim::Warp::lane() / 4, place = shim::Warp::lane() % 4;
  // d_i is at row group + 8 (i >= 2), and column 2 place + i % 2.
  // a_i is at row group + 8 (i is 2, 3, 6 or 7), and column 2 place + i % 2 + 8 (i >= 4).
  // b_i is at row 2 place + i % 2 + 8 (i >= 2), and column group.
  for (int i = 0; i < 4; ++i) {
    const int row = group + i / 2 * 8, column = 2 * place + i % 2;
    for (int k = 0; k < 16; ++k) {
      const float a = lanes[4 * (row % 8) + k % 8 / 2][k % 2 + row / 8 * 2 + k / 8 * 4];
      const float b = lanes[4 * column + k % 8 / 2][8 + k % 2 + k / 8 * 2];
      *d[i] += a * b;
    }
  }
}

}  // namespace graphormer
