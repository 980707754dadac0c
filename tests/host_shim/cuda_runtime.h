// Just enough of CUDA for a host compiler to build csrc/ unchanged, and run it on the CPU.
// Warps run one after another, which is valid for kernels without shared memory or barriers.
#pragma once

#include <math.h>

#include <bit>
#include <cstddef>
#include <cstring>

#include "lanes.h"

#define __host__
#define __device__
#define __global__
#define __launch_bounds__(...)
#define __expf expf

inline struct {
  unsigned x;
} blockIdx, threadIdx;

inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline void atomicAdd(float* sum, float x) { *sum += x; }
inline float __shfl_xor_sync(unsigned, float x, int mask) {
  return shim::Warp::exchange(mask, {x})[shim::Warp::lane() ^ mask][0];
}

using cudaStream_t = void*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };
inline cudaError_t last_error = cudaSuccess;

inline cudaError_t cudaGetLastError() {
  const cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}
inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration argument"; }

template <typename Argument>
cudaError_t cudaLaunchKernel(void (*kernel)(Argument), unsigned blocks, unsigned threads,
                             void** arguments, size_t, cudaStream_t) {
  if (blocks == 0 || threads == 0 || threads > 1024 || threads % 32) {
    return last_error = cudaErrorInvalidConfiguration;
  }
  // Launches run forwards or backwards by the Thue-Morse sequence, which has no period. So a result
  // that depends on the threads' order will differ between repeats, however many launches each has.
  static unsigned launches = 0;
  const bool backwards = std::popcount(launches++) % 2;
  const size_t warps = size_t{blocks} * threads / 32;
  for (size_t step = 0; step < warps; ++step) {
    const size_t first = 32 * (backwards ? warps - 1 - step : step);
    blockIdx.x = first / threads;
    shim::Warp::run(
        backwards, [&](int lane) { threadIdx.x = first % threads + lane; },
        [&] { kernel(*static_cast<Argument*>(arguments[0])); });
  }
  return cudaSuccess;
}
