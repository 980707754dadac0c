// Choosing the kernels for a type and head size, and launching them.
#include "attention.h"
#include "kernels.cuh"

namespace graphormer {

struct Kernels {
  using Kernel = void (*)(Problem);
  Kernel forward, backward_rows, backward_columns;
};

template <typename T, int kSize, bool kExact>
Kernels kernels_for_row() {
  using R = Row<T, kSize, kExact>;
  return {forward<R>, backward_rows<R>, backward_columns<R>};
}

template <typename T>
Kernels kernels_for_type(int head_size) {
  switch (head_size) {  // the presets' sizes
    case 10: return kernels_for_row<T, 10, true>();
    case 16: return kernels_for_row<T, 16, true>();
    case 24: return kernels_for_row<T, 24, true>();
    case 32: return kernels_for_row<T, 32, true>();
  }
  return head_size < 32 ? kernels_for_row<T, 32, false>()
                        : kernels_for_row<T, kMaxHeadSize, false>();
}

static Kernels kernels_for(const Problem& p) {
  switch (p.dtype) {
    case Dtype::kHalf: return kernels_for_type<__half>(p.head_size);
    case Dtype::kBFloat16: return kernels_for_type<__nv_bfloat16>(p.head_size);
    default: return kernels_for_type<float>(p.head_size);
  }
}

static const char* launch(Kernels::Kernel kernel, Problem p, void* stream) {
  if (p.graphs == 0 || p.tokens == 0 || p.heads == 0) return nullptr;
  const dim3 block(kHeadsPerBlock, kTokensPerBlock);
  const dim3 grid((p.tokens - 1) / kTokensPerBlock + 1, (p.heads - 1) / kHeadsPerBlock + 1);
  void* arguments[] = {&p};
  // Not <<<>>>, so that this file is also plain C++ for the host shim.
  cudaLaunchKernel(kernel, grid, block, arguments, 0, static_cast<cudaStream_t>(stream));
  const cudaError_t status = cudaGetLastError();  // clears it too, so that torch can go on
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

const char* launch_forward(const Problem& p, void* stream) {
  return launch(kernels_for(p).forward, p, stream);
}

const char* launch_backward(const Problem& p, void* stream) {
  const Kernels kernels = kernels_for(p);
  const char* error = launch(kernels.backward_rows, p, stream);
  return error ? error : launch(kernels.backward_columns, p, stream);
}

}  // namespace graphormer
