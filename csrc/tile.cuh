// Small matrices that live in the registers of one warp, in the blocks that warp.cuh describes.
// Loops are unrolled because an array stays in registers only if its indices are constants.
#pragma once

#include "common.cuh"
#include "warp.cuh"

namespace graphormer {

constexpr int kTileRows = 16;

// The row that this lane holds in the upper or the lower `half` of a tile, and the column of its
// value `v` in a block.
__device__ inline int row_of(int half) { return 8 * half + threadIdx.x % kWarpSize / 4; }
__device__ inline int column_of(int block, int v) { return 8 * block + threadIdx.x % 4 * 2 + v; }

// An operand of a product, in 16 bits.
template <typename T, int kRows, int kColumns>
struct Matrix {
  Two<T> blocks[kRows / 8][kColumns / 8] = {};

  __device__ Matrix<T, kColumns, kRows> transposed() const {
    Matrix<T, kColumns, kRows> result;
#pragma unroll
    for (int r = 0; r < kRows / 8; ++r) {
#pragma unroll
      for (int c = 0; c < kColumns / 8; ++c) result.blocks[c][r] = transpose(blocks[r][c]);
    }
    return result;
  }
};

// Calls visit(block, v) for each value that this lane holds of one row.
template <int kColumns, typename Visit>
__device__ void along_row(Visit visit) {
#pragma unroll
  for (int i = 0; i < kColumns / 4; ++i) visit(i / 2, i % 2);
}

// The result of a product, in fp32.
template <int kColumns>
struct Sums {
  float values[2][kColumns / 8][2] = {};  // [half][block][v]

  // Adds a b^T.
  template <typename T, int kInner>
  __device__ Sums& add(const Matrix<T, kTileRows, kInner>& a,
                       const Matrix<T, kColumns, kInner>& b) {
#pragma unroll
    for (int k = 0; k < kInner / 8; k += 2) {
#pragma unroll
      for (int c = 0; c < kColumns / 8; ++c) {
        add_product(values[0][c], values[1][c], a.blocks[0][k], a.blocks[1][k], a.blocks[0][k + 1],
                    a.blocks[1][k + 1], b.blocks[c][k], b.blocks[c][k + 1]);
      }
    }
    return *this;
  }

  __device__ void multiply_row(int half, float factor) {
    along_row<kColumns>([&](int block, int v) { values[half][block][v] *= factor; });
  }

  template <typename T>
  __device__ Matrix<T, kTileRows, kColumns> rounded(float factor = 1) const {
    Matrix<T, kTileRows, kColumns> result;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int block = 0; block < kColumns / 8; ++block) {
        const float* two = values[half][block];
        narrow({factor * two[0], factor * two[1]}, result.blocks[half][block]);
      }
    }
    return result;
  }
};

// How the vectors of 16 tokens, for one head, become a Matrix of kWidth columns, padded with zeros.
//
// A lane moves words of kPerWord adjacent values, which shuffles a vector's columns. Every vector
// is shuffled alike, so no dot product changes, and storing a result shuffles it back.
template <typename T, int kWidth, int kPerWord>
struct TileFormat {
  using Scalar = T;
  using Tile = Matrix<T, kTileRows, kWidth>;
  using TileSums = Sums<kWidth>;
  static constexpr int kColumns = kWidth;

  __host__ __device__ static bool fits(int head_size) {
    return head_size <= kWidth && head_size % kPerWord == 0;
  }

  // The vectors of the tokens from `first` on, up to `stop`. Token i is vector index(i) of `array`.
  template <typename Index>
  __device__ static Tile load(const void* array, int head_size, int first, int stop, Index index) {
    Tile tile;
    each_word(head_size, first, stop, index, [&](unsigned at, int half, int block) {
      const Word word = static_cast<const Word*>(array)[at];
#pragma unroll
      for (int i = 0; i < kBlocksPerWord; ++i) tile.blocks[half][block + i] = word.twos[i];
    });
    return tile;
  }

  template <typename Index>
  __device__ static void store(const Tile& tile, void* array, int head_size, int first, int stop,
                               Index index) {
    each_word(head_size, first, stop, index, [&](unsigned at, int half, int block) {
      Word word;
#pragma unroll
      for (int i = 0; i < kBlocksPerWord; ++i) word.twos[i] = tile.blocks[half][block + i];
      static_cast<Word*>(array)[at] = word;
    });
  }

 private:
  static constexpr int kBlocksPerWord = kPerWord / 2;
  struct alignas(kPerWord * sizeof(T)) Word {
    Two<T> twos[kBlocksPerWord];
  };

  // Calls visit(index of the word in the array, half, first block) for each of this lane's words.
  template <typename Index, typename Visit>
  __device__ static void each_word(int head_size, int first, int stop, Index index, Visit visit) {
    const unsigned words = static_cast<unsigned>(head_size) / kPerWord;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int token = first + row_of(half);
#pragma unroll
      for (int w = 0; w < kWidth / (4 * kPerWord); ++w) {
        const unsigned word = 4 * w + threadIdx.x % 4;
        if (token < stop && word < words)
          visit(index(token) * words + word, half, w * kBlocksPerWord);
      }
    }
  }
};

}  // namespace graphormer
