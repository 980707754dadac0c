// The interface between the binding and the kernels. Only binding.cpp includes torch, so any CUDA
// compiler builds the rest.
#pragma once

#include "problem.h"

namespace graphormer {

// Whether the tensor-core kernels take this type and head size. They also need sm_80 or newer.
bool fits_tiles(Dtype dtype, int head_size);

// Each queues its work on a cudaStream_t, and returns null or the description of an error.
const char* launch_forward(const Attention& problem, bool tiles, void* stream);
const char* launch_backward(const Attention& problem, bool tiles, void* stream);
const char* launch_forward(const Lookup& problem, void* stream);
const char* launch_backward(const Lookup& problem, void* stream);

}  // namespace graphormer
