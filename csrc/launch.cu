// Choosing the kernels for a type and head size, and launching them.
#include "attention_rows.cuh"
#include "attention_tiles.cuh"
#include "launch.h"
#include "lookup.cuh"

namespace graphormer {
namespace {

template <typename Problem>
using Kernel = void (*)(Problem);

struct RowKernels {
  Kernel<Attention> forward, backward_queries, backward_keys;
};

struct TileKernels {
  Kernel<Attention> forward, backward;
};

// The result of `choose`, called with a value of the type that `dtype` names.
template <typename Choose>
auto for_type(Dtype dtype, Choose choose) {
  switch (dtype) {
    case Dtype::kHalf: return choose(__half{});
    case Dtype::kBFloat16: return choose(__nv_bfloat16{});
    default: return choose(float{});
  }
}

template <typename R>
RowKernels row_kernels() {
  return {rows::forward<R>, rows::backward_queries<R>, rows::backward_keys<R>};
}

RowKernels row_kernels(const Attention& p) {
  return for_type(p.dtype, [&](auto scalar) {
    using T = decltype(scalar);
    switch (p.head_size) {  // the presets' sizes
      case 10: return row_kernels<Row<T, 10, true>>();
      case 16: return row_kernels<Row<T, 16, true>>();
      case 24: return row_kernels<Row<T, 24, true>>();
      case 32: return row_kernels<Row<T, 32, true>>();
    }
    return p.head_size < 32 ? row_kernels<Row<T, 32, false>>()
                            : row_kernels<Row<T, kMaxHeadSize, false>>();
  });
}

template <typename T>
TileKernels tile_kernels(int head_size) {
  using Narrow = TileFormat<T, 16, 2>;
  using Wide = TileFormat<T, 32, 8>;
  if (Narrow::fits(head_size)) return {tiles::forward<Narrow>, tiles::backward<Narrow>};
  if (Wide::fits(head_size)) return {tiles::forward<Wide>, tiles::backward<Wide>};
  return {};
}

TileKernels tile_kernels(Dtype dtype, int head_size) {
  switch (dtype) {
    case Dtype::kHalf: return tile_kernels<__half>(head_size);
    case Dtype::kBFloat16: return tile_kernels<__nv_bfloat16>(head_size);
    default: return {};
  }
}

template <typename Problem>
const char* launch(Kernel<Problem> kernel, long long blocks, Problem p, void* stream) {
  if (blocks == 0) return nullptr;
  if (blocks > 0x7FFFFFFF) return "the batch is too large";
  void* arguments[] = {&p};
  // Not <<<>>>, so that this file is also plain C++ for the host shim.
  cudaLaunchKernel(kernel, blocks, kThreadsPerBlock, arguments, 0,
                   static_cast<cudaStream_t>(stream));
  const cudaError_t status = cudaGetLastError();  // clears it too, so that torch can go on
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace

bool fits_tiles(Dtype dtype, int head_size) {
  return tile_kernels(dtype, head_size).forward != nullptr;
}

const char* launch_forward(const Attention& p, bool tiles, void* stream) {
  return tiles ? launch(tile_kernels(p.dtype, p.head_size).forward, tiles::blocks(p), p, stream)
               : launch(row_kernels(p).forward, rows::blocks(p), p, stream);
}

const char* launch_backward(const Attention& p, bool tiles, void* stream) {
  if (tiles) {
    return launch(tile_kernels(p.dtype, p.head_size).backward, tiles::blocks(p), p, stream);
  }
  const RowKernels kernels = row_kernels(p);
  const char* error = launch(kernels.backward_queries, rows::blocks(p), p, stream);
  return error ? error : launch(kernels.backward_keys, rows::blocks(p), p, stream);
}

const char* launch_forward(const Lookup& p, void* stream) {
  const auto choose = [](auto scalar) -> Kernel<Lookup> {
    return lookup::forward<decltype(scalar)>;
  };
  return launch(for_type(p.dtype, choose), lookup::forward_blocks(p), p, stream);
}

const char* launch_backward(const Lookup& p, void* stream) {
  const auto choose = [](auto scalar) -> Kernel<Lookup> {
    return lookup::backward<decltype(scalar)>;
  };
  return launch(for_type(p.dtype, choose), lookup::backward_blocks(p), p, stream);
}

}  // namespace graphormer
