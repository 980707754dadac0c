// The hash of ../dropout.cuh, for eight adjacent values.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "vector.h"

namespace graphormer::cpu {

class Dropout {
 public:
  Dropout() = default;
  Dropout(uint32_t seed, double rate)
      : seed_(seed),
        drop_below_(static_cast<int64_t>(std::ldexp(rate, 32)) + INT32_MIN),
        keep_scale_(1 / (1 - rate)) {}

  // For the values from `index` on: 0 if dropped, and 1 / (1 - rate) if kept.
  GRAPHORMER_INLINE Floats scales(uint32_t index) const {
    if (drop_below_ == INT32_MIN) return Floats{} + 1;
    Bits bits = ((Bits{0, 1, 2, 3, 4, 5, 6, 7} + index) * 0x9E3779B1u) ^ seed_;
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6Bu;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35u;
    return (Ints)bits < drop_below_ ? Floats{} : Floats{} + keep_scale_;
  }

  // Writes the scales of `count` values: a mask to multiply by.
  void fill(float* mask, int64_t count) const {
    with_best_instructions([&]() GRAPHORMER_INLINE {
      for (int64_t i = 0; i < count; i += kLanes) {
        store(scales(i), mask + i, std::min<int64_t>(kLanes, count - i));
      }
    });
  }

 private:
  uint32_t seed_ = 0;
  int32_t drop_below_ = INT32_MIN;
  float keep_scale_ = 1;
};

}  // namespace graphormer::cpu
