// The kernels as torch operators: checks, allocation and the current stream.
// graphormer/ops/attention.py documents the arguments, and adds autograd.
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <climits>
#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "attention.h"

namespace graphormer {
namespace {

using at::Tensor;

Dtype dtype_of(const Tensor& x) {
  switch (x.scalar_type()) {
    case at::kFloat: return Dtype::kFloat;
    case at::kHalf: return Dtype::kHalf;
    case at::kBFloat16: return Dtype::kBFloat16;
    default: TORCH_CHECK(false, "qkv must be fp32, fp16 or bf16, not ", x.scalar_type());
  }
}

// The inputs that both passes take, checked and described as a Problem.
class Call {
 public:
  Call(const Tensor& qkv, const Tensor& bias, const Tensor& token_offsets,
       const Tensor& pair_offsets, const std::optional<Tensor>& seed, double dropout)
      : device_(qkv.device()), guard_(device_) {
    TORCH_CHECK(qkv.dim() == 4 && qkv.size(0) <= INT_MAX && qkv.size(2) <= INT_MAX,
                "qkv must be [tokens, 3, heads, head size]");
    TORCH_CHECK(1 <= qkv.size(3) && qkv.size(3) <= kMaxHeadSize, "head size must be from 1 to ",
                kMaxHeadSize);
    TORCH_CHECK(bias.dim() == 2, "bias must be [pairs, heads]");
    TORCH_CHECK(1 <= token_offsets.numel() && token_offsets.numel() <= INT_MAX,
                "token_offsets must be [graphs + 1]");
    TORCH_CHECK(0 <= dropout && dropout < 1, "dropout must be at least 0 and less than 1");

    p.dtype = dtype_of(qkv);
    p.graphs = token_offsets.numel() - 1;
    p.tokens = qkv.size(0);
    p.heads = qkv.size(2);
    p.head_size = qkv.size(3);
    p.pairs = bias.size(0);
    p.scale = 1 / std::sqrt(p.head_size);
    p.qkv = input("qkv", qkv, qkv.scalar_type(), {p.tokens, 3, p.heads, p.head_size});
    p.bias = input("bias", bias, qkv.scalar_type(), {p.pairs, p.heads});
    p.token_offsets = input<long long>("token_offsets", token_offsets, at::kLong, {p.graphs + 1});
    p.pair_offsets = input<long long>("pair_offsets", pair_offsets, at::kLong, {p.graphs + 1});
    p.seed = seed ? input<int>("seed", *seed, at::kInt, {1}) : nullptr;
    p.drop_below = static_cast<int64_t>(std::ldexp(dropout, 32)) + INT_MIN;
    p.keep_scale = 1 / (1 - dropout);
  }

  // The tensor's data, copied if it is not contiguous and aligned, and valid while the call lives.
  template <typename T = void>
  T* input(const char* name, const Tensor& x, at::ScalarType type, at::IntArrayRef shape) {
    TORCH_CHECK(x.device() == device_ && x.scalar_type() == type && x.sizes() == shape, name,
                " must be ", type, " ", shape, " on ", device_, ", not ", x.scalar_type(), " ",
                x.sizes(), " on ", x.device());
    const bool aligned = reinterpret_cast<uintptr_t>(x.const_data_ptr()) % kAlignment == 0;
    held_.push_back(aligned && x.is_contiguous() ? x : x.clone(at::MemoryFormat::Contiguous));
    return static_cast<T*>(held_.back().data_ptr());
  }

  void run(const char* (*launch)(const Problem&, void*)) const {
    const char* error = launch(p, c10::cuda::getCurrentCUDAStream().stream());
    TORCH_CHECK(!error, "the attention kernel did not launch: ", error);
  }

  Problem p = {};

 private:
  at::Device device_;
  c10::cuda::CUDAGuard guard_;
  std::vector<Tensor> held_;
};

std::tuple<Tensor, Tensor> forward(const Tensor& qkv, const Tensor& bias,
                                   const Tensor& token_offsets, const Tensor& pair_offsets,
                                   const std::optional<Tensor>& seed, double dropout) {
  Call call(qkv, bias, token_offsets, pair_offsets, seed, dropout);
  Problem& p = call.p;
  const Tensor out = qkv.new_empty({p.tokens, p.heads, p.head_size});
  const Tensor log_sum = qkv.new_empty({p.tokens, p.heads}, qkv.options().dtype(at::kFloat));
  p.out = out.data_ptr();
  p.log_sum = log_sum.data_ptr<float>();
  call.run(launch_forward);
  return {out, log_sum};
}

std::tuple<Tensor, Tensor> backward(const Tensor& grad_out, const Tensor& out,
                                    const Tensor& log_sum, const Tensor& qkv, const Tensor& bias,
                                    const Tensor& token_offsets, const Tensor& pair_offsets,
                                    const std::optional<Tensor>& seed, double dropout) {
  Call call(qkv, bias, token_offsets, pair_offsets, seed, dropout);
  Problem& p = call.p;
  const at::ScalarType type = qkv.scalar_type();
  p.grad_out = call.input("grad_out", grad_out, type, {p.tokens, p.heads, p.head_size});
  p.out = call.input("out", out, type, {p.tokens, p.heads, p.head_size});
  p.log_sum = call.input<float>("log_sum", log_sum, at::kFloat, {p.tokens, p.heads});
  const Tensor grad_qkv = qkv.new_empty(qkv.sizes());
  const Tensor grad_bias = bias.new_empty(bias.sizes());
  const Tensor expected = log_sum.new_empty(log_sum.sizes());
  p.grad_qkv = grad_qkv.data_ptr();
  p.grad_bias = grad_bias.data_ptr();
  p.expected = expected.data_ptr<float>();
  call.run(launch_backward);
  return {grad_qkv, grad_bias};
}

}  // namespace

TORCH_LIBRARY(graphormer_kernel, library) {
  library.def("forward", &forward);
  library.def("backward", &backward);
}

}  // namespace graphormer
