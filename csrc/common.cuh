// What all the kernels share: the block's size, and the three types that values are stored in.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace graphormer {

constexpr int kWarpSize = 32;
constexpr int kThreadsPerBlock = 128;

template <typename T>
__host__ __device__ constexpr T divide_up(T count, int step) {
  return (count + step - 1) / step;
}

// Arithmetic is in fp32. With only these conversions to support, a V100 can run even bf16.
__device__ inline float widen(float x) { return x; }
__device__ inline float widen(__half x) { return __half2float(x); }
__device__ inline float widen(__nv_bfloat16 x) { return __bfloat162float(x); }
__device__ inline void narrow(float x, float& to) { to = x; }
__device__ inline void narrow(float x, __half& to) { to = __float2half(x); }
__device__ inline void narrow(float x, __nv_bfloat16& to) { to = __float2bfloat16(x); }

// Every sum has one writer. An atomic is used only because the thread need not wait for it, as it
// would for the load in `sum += x`.
__device__ inline void add_to(float& sum, float x) { atomicAdd(&sum, x); }

}  // namespace graphormer
