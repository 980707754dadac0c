// Included ahead of csrc/launch.cu, this makes each launch run the kernel of the same name in the
// PTX file GRAPHORMER_PTX. The driver compiles that for the GPU at hand.
#pragma once

#include <cuda_runtime.h>

template <typename Kernel>
cudaError_t launch_from_ptx(Kernel* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                            cudaStream_t stream) {
  static cudaLibrary_t library = nullptr;
  const char* name = nullptr;
  cudaKernel_t twin = nullptr;
  cudaError_t error = cudaSuccess;
  if (!library) error = cudaLibraryLoadFromFile(&library, GRAPHORMER_PTX, 0, 0, 0, 0, 0, 0);
  if (!error) error = cudaFuncGetName(&name, reinterpret_cast<const void*>(kernel));
  if (!error) error = cudaLibraryGetKernel(&twin, library, name);
  if (error) return error;
  return cudaLaunchKernel(reinterpret_cast<const void*>(twin), grid, block, arguments, shared,
                          stream);
}

#define cudaLaunchKernel launch_from_ptx
