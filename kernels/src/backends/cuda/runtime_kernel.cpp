#include "backends/cuda/runtime_kernel.hpp"

#include <nvrtc.h>

#include <array>

#include "backends/cuda/late_binding.hpp"
#include "backends/gpu/source.hpp"

#define BL_NVRTC(name) BL_FROM("a formula", BEADLOOP_NVRTC_LIBRARY, name)
#define BL_DRIVER(name) BL_FROM("a formula", "libcuda.so.1", name)

namespace beadloop::kernels {

std::string compile_formula_kernel(const Tables& tables, int capability) {
  const std::string source = job_definitions(tables) + kernel_source("backends/cuda/formula_kernel.cuh");
  nvrtcProgram program = nullptr;
  check_status(BL_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "formula.cu", 0, nullptr, nullptr),
               "reading the formula");
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(&program,
                                                                            BL_NVRTC(nvrtcDestroyProgram));
  const std::string target = fmt::format("--gpu-architecture=sm_{}", capability);
  const std::array options{target.c_str(), "--std=c++17"};
  std::size_t size = 0;
  if (BL_NVRTC(nvrtcCompileProgram)(program, options.size(), options.data()) != NVRTC_SUCCESS) {
    check_status(BL_NVRTC(nvrtcGetProgramLogSize)(program, &size), "compiling the formula");
    std::string log(size, '\0');
    check_status(BL_NVRTC(nvrtcGetProgramLog)(program, log.data()), "compiling the formula");
    throw std::runtime_error("NVRTC could not build the formula's kernel:\n" + log);
  }
  check_status(BL_NVRTC(nvrtcGetCUBINSize)(program, &size), "compiling the formula");
  std::string code(size, '\0');
  check_status(BL_NVRTC(nvrtcGetCUBIN)(program, code.data()), "compiling the formula");
  return code;
}

RuntimeKernel::RuntimeKernel(const std::string& machine_code) {
  check_status(BL_DRIVER(cuModuleLoadData)(&module_, machine_code.data()), "loading the formula");
  check_status(BL_DRIVER(cuModuleGetFunction)(&function_, module_, "by_formula"), "loading the formula");
  unload_ = BL_DRIVER(cuModuleUnload);
}

RuntimeKernel::~RuntimeKernel() {
  unload_(module_);
}

void RuntimeKernel::launch(LaunchArguments arguments, int groups, int group_size, std::size_t shared_bytes,
                           CUstream stream) const {
  void* pointer = &arguments;
  check_status(BL_DRIVER(cuLaunchKernel)(function_, groups, 1, 1, group_size, 1, 1, shared_bytes, stream,
                                         &pointer, nullptr),
               "starting the tracker");
}

}  // namespace beadloop::kernels
