// Eight floats at a time, in GCC's vector extensions, which any processor's compiler can lower.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>

// Everything is inlined into the function that with_best_instructions compiles for each processor.
#define GRAPHORMER_INLINE __attribute__((always_inline))

namespace graphormer::cpu {

constexpr int kLanes = 8;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));

// Runs `work` with AVX2 where there is one, so that one build is fast and still runs everywhere.
template <typename Work>
void with_best_instructions(Work work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return [&]() __attribute__((target("avx2,fma"))) { work(); }();
  }
#endif
  work();
}

// The first `lanes` lanes come from memory, and the rest are zero.
GRAPHORMER_INLINE inline Floats load(const float* from, int lanes) {
  Floats x = {};
  if (lanes == kLanes) {
    std::memcpy(&x, from, sizeof x);
  } else {
    for (int lane = 0; lane < lanes; ++lane) x[lane] = from[lane];
  }
  return x;
}

GRAPHORMER_INLINE inline void store(Floats x, float* to, int lanes) {
  if (lanes == kLanes) {
    std::memcpy(to, &x, sizeof x);
  } else {
    for (int lane = 0; lane < lanes; ++lane) to[lane] = x[lane];
  }
}

// Each round swaps one bit of the row's number with one of the lane's, in shuffles that AVX2 has.
GRAPHORMER_INLINE inline void transpose(Floats (&rows)[kLanes]) {
  const auto swap = [&](int step, Ints low, Ints high) GRAPHORMER_INLINE {
    for (int n = 0; n < kLanes / 2; ++n) {
      const int row = n / step * 2 * step + n % step;
      const Floats a = rows[row], b = rows[row + step];
      rows[row] = __builtin_shuffle(a, b, low);
      rows[row + step] = __builtin_shuffle(a, b, high);
    }
  };
  swap(1, Ints{0, 8, 2, 10, 4, 12, 6, 14}, Ints{1, 9, 3, 11, 5, 13, 7, 15});
  swap(2, Ints{0, 1, 8, 9, 4, 5, 12, 13}, Ints{2, 3, 10, 11, 6, 7, 14, 15});
  swap(4, Ints{0, 1, 2, 3, 8, 9, 10, 11}, Ints{4, 5, 6, 7, 12, 13, 14, 15});
}

// e^x to within two units in the last place, for x below 88. It is 0 from x = -80 down, because
// products with smaller results would be subnormal, and those are slow.
GRAPHORMER_INLINE inline Floats exp(Floats x) {
  constexpr float kRounder = 1.5f * (1 << 23);  // a sum with this holds an integer in its low bits
  const Floats shifted = x * 1.44269504f + kRounder, n = shifted - kRounder;
  const Floats r = x - n * 0.693359375f + n * 2.12194440e-4f;  // x - n ln 2, in two exact steps
  Floats series = r * (1.0f / 720) + 1.0f / 120;
  for (const float coefficient : {1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) {
    series = series * r + coefficient;
  }
  const Floats two_to_the_n = (Floats)(((Bits)shifted + 127) << 23);
  return x < -80 ? Floats{} : series * two_to_the_n;
}

}  // namespace graphormer::cpu
