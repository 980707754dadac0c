// The three things that a warp does together. All 32 lanes must make each call.
//
// Tensor cores work on 8 x 8 blocks. Lane l holds row l / 4 of a block, and of that row the columns
// 2 (l % 4) and 2 (l % 4) + 1. So the four lanes of a "quad" share a row.
#pragma once

#include "common.cuh"

namespace graphormer {

template <typename To, typename From>
__device__ To same_bits(From from) {
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

// One lane's two values of a block of 16-bit values, as the bits of one register. Given two Ts, the
// compiler would unpack them after each load, and so wait for one load before it issued the next.
template <typename T>
struct Two {
  unsigned bits;

  __device__ float operator[](int v) const {
    return widen(same_bits<T>(static_cast<unsigned short>(bits >> 16 * v)));
  }
};

__device__ inline void narrow(const float (&x)[2], Two<__half>& to) {
  to.bits = same_bits<unsigned>(__floats2half2_rn(x[0], x[1]));
}
__device__ inline void narrow(const float (&x)[2], Two<__nv_bfloat16>& to) {
  to.bits = same_bits<unsigned>(__floats2bfloat162_rn(x[0], x[1]));
}

// `combine`, over the values of the quad's four lanes.
template <typename Combine>
__device__ float over_quad(float x, Combine combine) {
  x = combine(x, __shfl_xor_sync(~0u, x, 1));
  return combine(x, __shfl_xor_sync(~0u, x, 2));
}

template <typename T>
__device__ Two<T> transpose(Two<T> block);

// c += a b^T, where c is 16 x 8, a is 16 x 16 and b is 8 x 16. A digit names a block's row and, for
// a, the next its column.
template <typename T>
__device__ void add_product(float (&c0)[2], float (&c1)[2], Two<T> a00, Two<T> a10, Two<T> a01,
                            Two<T> a11, Two<T> b0, Two<T> b1);

// tests/host_shim defines those two for a host compiler. Before sm_80 they are never launched.
#ifdef __CUDACC__

template <typename T>
__device__ Two<T> transpose(Two<T> block) {
#if __CUDA_ARCH__ >= 800
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(block.bits));
#else
  __trap();
#endif
  return block;
}

template <typename T>
constexpr bool kIsHalf = false;
template <>
constexpr bool kIsHalf<__half> = true;

#define GRAPHORMER_MMA(type)                                                               \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                      \
               ".f32 "                                                                     \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"           \
               : "+f"(c0[0]), "+f"(c0[1]), "+f"(c1[0]), "+f"(c1[1])                        \
               : "r"(a00.bits), "r"(a10.bits), "r"(a01.bits), "r"(a11.bits), "r"(b0.bits), \
                 "r"(b1.bits))

template <typename T>
__device__ void add_product(float (&c0)[2], float (&c1)[2], Two<T> a00, Two<T> a10, Two<T> a01,
                            Two<T> a11, Two<T> b0, Two<T> b1) {
#if __CUDA_ARCH__ >= 800
  if constexpr (kIsHalf<T>) {
    GRAPHORMER_MMA("f16");
  } else {
    GRAPHORMER_MMA("bf16");
  }
#else
  __trap();
#endif
}

#undef GRAPHORMER_MMA
#endif  // __CUDACC__

}  // namespace graphormer
