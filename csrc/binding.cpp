// The kernels as torch operators: checks, allocation and the current stream.
// graphormer/ops/attention.py and lookup.py document the arguments, and add autograd.
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <tuple>
#include <vector>

#include "launch.h"

namespace graphormer {
namespace {

using at::Tensor;

Dtype dtype_of(at::ScalarType type) {
  switch (type) {
    case at::kFloat: return Dtype::kFloat;
    case at::kHalf: return Dtype::kHalf;
    case at::kBFloat16: return Dtype::kBFloat16;
    default: TORCH_CHECK(false, "the kernels take fp32, fp16 or bf16, not ", type);
  }
}

void check_sizes(std::initializer_list<int64_t> sizes) {
  TORCH_CHECK(std::max(sizes) <= kMaxValues, "the kernels take arrays of up to ", kMaxValues,
              " values. Lower --batch-size or --max-tokens");
}

// One call of an operator, on the device of its first tensor.
class Call {
 public:
  explicit Call(const Tensor& first) : device_(first.device()), guard_(device_) {}

  void check(const char* name, const Tensor& x, at::ScalarType type, at::IntArrayRef shape) const {
    TORCH_CHECK(x.device() == device_ && x.scalar_type() == type && x.sizes() == shape, name,
                " must be ", type, " ", shape, " on ", device_, ", not ", x.scalar_type(), " ",
                x.sizes(), " on ", x.device());
  }

  // The tensor's data, copied if it is not contiguous and aligned, and valid while the call lives.
  template <typename T = void>
  T* input(const char* name, const Tensor& x, at::ScalarType type, at::IntArrayRef shape) {
    check(name, x, type, shape);
    const bool aligned = reinterpret_cast<uintptr_t>(x.const_data_ptr()) % kAlignment == 0;
    held_.push_back(aligned && x.is_contiguous() ? x : x.clone(at::MemoryFormat::Contiguous));
    return static_cast<T*>(held_.back().data_ptr());
  }

  static void* stream() { return c10::cuda::getCurrentCUDAStream().stream(); }
  static void launched(const char* error) {
    TORCH_CHECK(!error, "a kernel did not launch: ", error);
  }

 private:
  at::Device device_;
  c10::cuda::CUDAGuard guard_;
  std::vector<Tensor> held_;
};

bool takes_tiles(at::ScalarType type, int64_t head_size) {
  return fits_tiles(dtype_of(type), head_size);
}

bool heads_first(const Tensor& bias) { return !bias.is_contiguous() && bias.t().is_contiguous(); }

// The inputs that both passes take.
Attention describe_attention(Call& call, const Tensor& qkv, const Tensor& bias,
                             const Tensor& token_offsets, const Tensor& pair_offsets,
                             const std::optional<Tensor>& seed, double dropout, bool tiles) {
  TORCH_CHECK(qkv.dim() == 4 && qkv.size(2) > 0, "qkv must be [tokens, 3, heads, head size]");
  TORCH_CHECK(1 <= qkv.size(3) && qkv.size(3) <= kMaxHeadSize, "head size must be from 1 to ",
              kMaxHeadSize);
  TORCH_CHECK(bias.dim() == 2, "bias must be [pairs, heads]");
  TORCH_CHECK(token_offsets.numel() > 0, "token_offsets must be [graphs + 1]");
  check_sizes({qkv.numel(), bias.numel(), 2 * token_offsets.numel()});
  TORCH_CHECK(0 <= dropout && dropout < 1, "dropout must be at least 0 and less than 1");
  TORCH_CHECK(seed || dropout == 0, "dropout needs a seed");
  const at::ScalarType type = qkv.scalar_type();
  TORCH_CHECK(!tiles || takes_tiles(type, qkv.size(3)), "tensor cores do not take these heads");

  Attention p = {};
  p.dtype = dtype_of(type);
  p.graphs = token_offsets.numel() - 1;
  p.tokens = qkv.size(0);
  p.heads = qkv.size(2);
  p.head_size = qkv.size(3);
  p.pairs = bias.size(0);
  p.scale = 1 / std::sqrt(p.head_size);
  p.qkv = call.input("qkv", qkv, type, {p.tokens, 3, p.heads, p.head_size});
  if (heads_first(bias)) {
    p.bias = call.input("the bias's transpose", bias.t(), type, {p.heads, p.pairs});
    p.pair_stride = 1, p.head_stride = p.pairs;
  } else {
    p.bias = call.input("bias", bias, type, {p.pairs, p.heads});
    p.pair_stride = p.heads, p.head_stride = 1;
  }
  p.token_offsets =
      call.input<long long>("token_offsets", token_offsets, at::kLong, {p.graphs + 1});
  p.pair_offsets = call.input<long long>("pair_offsets", pair_offsets, at::kLong, {p.graphs + 1});
  p.seed = seed ? call.input<int>("seed", *seed, at::kInt, {1}) : nullptr;
  p.drop_below = static_cast<int64_t>(std::ldexp(dropout, 32)) + INT_MIN;
  p.keep_scale = 1 / (1 - dropout);
  return p;
}

std::tuple<Tensor, Tensor> attention(const Tensor& qkv, const Tensor& bias,
                                     const Tensor& token_offsets, const Tensor& pair_offsets,
                                     const std::optional<Tensor>& seed, double dropout,
                                     bool tiles) {
  Call call(qkv);
  Attention p =
      describe_attention(call, qkv, bias, token_offsets, pair_offsets, seed, dropout, tiles);
  const Tensor out = qkv.new_empty({p.tokens, p.heads, p.head_size});
  const Tensor log_sum = qkv.new_empty({p.tokens, p.heads}, qkv.options().dtype(at::kFloat));
  p.out = out.data_ptr();
  p.log_sum = log_sum.data_ptr<float>();
  call.launched(launch_forward(p, tiles, call.stream()));
  return {out, log_sum};
}

Tensor attention_backward(const Tensor& grad_bias, const Tensor& grad_out, const Tensor& out,
                          const Tensor& log_sum, const Tensor& qkv, const Tensor& bias,
                          const Tensor& token_offsets, const Tensor& pair_offsets,
                          const std::optional<Tensor>& seed, double dropout, bool tiles) {
  Call call(qkv);
  Attention p =
      describe_attention(call, qkv, bias, token_offsets, pair_offsets, seed, dropout, tiles);
  const at::ScalarType type = qkv.scalar_type();
  p.grad_out = call.input("grad_out", grad_out, type, {p.tokens, p.heads, p.head_size});
  p.out = call.input("out", out, type, {p.tokens, p.heads, p.head_size});
  p.log_sum = call.input<float>("log_sum", log_sum, at::kFloat, {p.tokens, p.heads});
  call.check("grad_bias", grad_bias, at::kFloat, {p.pairs, p.heads});
  TORCH_CHECK((heads_first(bias) ? grad_bias.t() : grad_bias).is_contiguous(),
              "grad_bias must be laid out as the bias");
  const Tensor grad_qkv = qkv.new_empty(qkv.sizes());
  const Tensor expected = log_sum.new_empty(log_sum.sizes());
  p.grad_qkv = grad_qkv.data_ptr();
  p.grad_bias = grad_bias.data_ptr<float>();
  p.expected = expected.data_ptr<float>();
  call.launched(launch_backward(p, tiles, call.stream()));
  return grad_qkv;
}

// `values` is the table, or the output's gradient.
Lookup describe_lookup(Call& call, const Tensor& values, const Tensor& indices, int64_t rows,
                       int64_t first_row, int64_t rows_per_term) {
  TORCH_CHECK(values.dim() == 2 && indices.dim() == 2, "a lookup takes two matrices");
  for (const int64_t size : {indices.size(1), values.size(1), first_row, rows_per_term}) {
    TORCH_CHECK(0 <= size && size <= SHRT_MAX, "the table is too large");
  }
  check_sizes({rows * values.size(1), indices.size(0) * values.size(1), indices.numel()});

  Lookup p = {};
  p.dtype = dtype_of(values.scalar_type());
  p.items = indices.size(0);
  p.terms = indices.size(1);
  p.rows = rows;
  p.columns = values.size(1);
  p.first_row = first_row;
  p.rows_per_term = rows_per_term;
  p.indices = call.input<short>("indices", indices, at::kShort, {p.items, p.terms});
  return p;
}

Tensor lookup(const Tensor& table, const Tensor& indices, int64_t first_row,
              int64_t rows_per_term) {
  Call call(table);
  Lookup p = describe_lookup(call, table, indices, table.size(0), first_row, rows_per_term);
  p.table = call.input("table", table, table.scalar_type(), {p.rows, p.columns});
  const Tensor out = table.new_empty({p.items, p.columns});
  p.out = out.data_ptr();
  call.launched(launch_forward(p, call.stream()));
  return out;
}

Tensor lookup_backward(const Tensor& grad_out, const Tensor& indices, int64_t rows,
                       int64_t first_row, int64_t rows_per_term) {
  Call call(grad_out);
  Lookup p = describe_lookup(call, grad_out, indices, rows, first_row, rows_per_term);
  p.grad_out = call.input("grad_out", grad_out, grad_out.scalar_type(), {p.items, p.columns});
  // A thread's time goes as items / parts, and that of clearing and summing the tables as parts *
  // their size. Their sum is least where they are equal.
  constexpr double kValuesPerItem = 1e4;  // a GPU clears and sums while a thread takes one item
  const double table_size = std::max<int64_t>(rows, p.terms) * p.columns + 1;
  const double best = std::sqrt(kValuesPerItem * p.items / table_size);
  p.parts = std::max(1.0, std::min({best, p.items / 32.0, kMaxValues / table_size}));
  const Tensor tables =
      grad_out.new_zeros({p.parts, p.rows, p.columns}, grad_out.options().dtype(at::kFloat));
  p.grad_tables = tables.data_ptr<float>();
  call.launched(launch_backward(p, call.stream()));
  return tables.sum(0).to(grad_out.scalar_type());
}

}  // namespace

TORCH_LIBRARY(graphormer_kernel, library) {
  library.def("takes_tiles", &takes_tiles);
  library.def("attention", &attention);
  library.def("attention_backward", &attention_backward);
  library.def("lookup", &lookup);
  library.def("lookup_backward", &lookup_backward);
}

}  // namespace graphormer
