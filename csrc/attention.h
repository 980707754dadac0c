// The interface between the binding and the kernels. Only binding.cpp includes torch, so any CUDA
// compiler builds the rest.
#pragma once

#include "problem.h"

namespace graphormer {

// Each queues its work on a cudaStream_t, and returns null or the description of an error.
const char* launch_forward(const Problem& problem, void* stream);
const char* launch_backward(const Problem& problem, void* stream);

}  // namespace graphormer
