// One head's vector for one token: stored in any of three types, and held in fp32 registers.
#pragma once

#include "common.cuh"
#include "problem.h"

namespace graphormer {

// If kExact, the head size is kSize, and a row moves in the widest words that divide it. Otherwise
// the head size is at most kSize, and a row moves a value at a time and is padded with zeros.
// Loops are unrolled because an array stays in registers only if its indices are constants.
template <typename T, int kSize, bool kExact>
struct Row {
  using Scalar = T;
  static constexpr int kBytes = kSize * sizeof(T);
  static constexpr int kWordBytes = !kExact                    ? sizeof(T)
                                    : kBytes % kAlignment == 0 ? kAlignment
                                                               : kBytes & -kBytes;
  static constexpr int kPerWord = kWordBytes / sizeof(T);
  struct alignas(kWordBytes) Word {
    T values[kPerWord];
  };

  float values[kSize] = {};

  // Row `index` of an array of rows.
  __device__ static Row load(const void* rows, unsigned index, int size) {
    const Word* words = static_cast<const Word*>(rows) + index * (kExact ? kSize / kPerWord : size);
    Row row;
#pragma unroll
    for (int w = 0; w < kSize / kPerWord; ++w) {
      if (kExact || w < size) {
        const Word word = words[w];
#pragma unroll
        for (int i = 0; i < kPerWord; ++i) row.values[w * kPerWord + i] = widen(word.values[i]);
      }
    }
    return row;
  }

  __device__ void store(void* rows, unsigned index, int size) const {
    Word* words = static_cast<Word*>(rows) + index * (kExact ? kSize / kPerWord : size);
#pragma unroll
    for (int w = 0; w < kSize / kPerWord; ++w) {
      if (kExact || w < size) {
        Word word;
#pragma unroll
        for (int i = 0; i < kPerWord; ++i) narrow(values[w * kPerWord + i], word.values[i]);
        words[w] = word;
      }
    }
  }

  __device__ float dot(const Row& other) const {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kSize; ++i) sum += values[i] * other.values[i];
    return sum;
  }

  __device__ void add(float factor, const Row& other) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) values[i] += factor * other.values[i];
  }

  __device__ void multiply(float factor) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) values[i] *= factor;
  }
};

}  // namespace graphormer
