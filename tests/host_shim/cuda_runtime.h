// Just enough of CUDA for a host compiler to build csrc/ unchanged, and run it on the CPU.
// Threads run one after another, which is valid only for kernels without barriers or shuffles.
#pragma once

#include <math.h>

#include <cstddef>

#define __device__
#define __global__
#define __launch_bounds__(threads)
#define __expf expf

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  size_t count() const { return size_t{x} * y * z; }
  dim3 at(size_t index) const { return dim3(index % x, index / x % y, index / x / y); }
  unsigned x, y, z;
};
inline dim3 blockIdx, threadIdx;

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
cudaError_t cudaLaunchKernel(void (*kernel)(Argument), dim3 grid, dim3 block, void** arguments,
                             size_t, cudaStream_t) {
  const size_t threads = grid.count() * block.count();
  if (threads == 0 || block.count() > 1024 || grid.y > 65535 || grid.z > 65535) {
    return last_error = cudaErrorInvalidConfiguration;
  }
  // Every other launch runs backwards, so a result that depends on the threads' order will differ.
  // A forward and backward pass is three launches, so a repeat reverses each of them.
  static bool backwards = false;
  backwards = !backwards;
  for (size_t step = 0; step < threads; ++step) {
    const size_t thread = backwards ? threads - 1 - step : step;
    blockIdx = grid.at(thread / block.count());
    threadIdx = block.at(thread % block.count());
    kernel(*static_cast<Argument*>(arguments[0]));
  }
  return cudaSuccess;
}
