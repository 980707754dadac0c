// Dropout without a stored mask: each weight's fate is a hash of the seed and its place in the
// bias. graphormer/ops/torch_path.py and cpu/dropout.h compute the same hash.
#pragma once

#include "problem.h"

namespace graphormer {

class Dropout {
 public:
  __device__ explicit Dropout(const Attention& p)
      : seed_(p.seed ? *p.seed : 0), drop_below_(p.drop_below), keep_scale_(p.keep_scale) {}

  // 0 if the weight at `index` is dropped, and 1 / (1 - rate) if it is kept.
  __device__ float scale(unsigned index) const {
    // MurmurHash3's finaliser, less its last shift, which does not reach the high bits.
    unsigned bits = (index * 0x9E3779B1u) ^ seed_;
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6Bu;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35u;
    return static_cast<int>(bits) < drop_below_ ? 0.0f : keep_scale_;
  }

 private:
  unsigned seed_;
  int drop_below_;
  float keep_scale_;
};

}  // namespace graphormer
