#pragma once

#include <cuda.h>

#include <string>

#include "backends/cuda/arguments.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

/// Machine code for the kernel with the tables' formula, for a compute capability such as 90.
std::string compile_formula_kernel(const Tables& tables, int capability);

/// Such code, loaded into the calling thread's current context.
class RuntimeKernel {
 public:
  explicit RuntimeKernel(const std::string& machine_code);
  ~RuntimeKernel();
  RuntimeKernel(const RuntimeKernel&) = delete;
  RuntimeKernel& operator=(const RuntimeKernel&) = delete;

  void launch(LaunchArguments arguments, int groups, int group_size, std::size_t shared_bytes,
              CUstream stream) const;

 private:
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  decltype(cuModuleUnload)* unload_ = nullptr;
};

}  // namespace beadloop::kernels
