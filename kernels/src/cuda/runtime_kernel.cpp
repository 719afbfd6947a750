#include "cuda/runtime_kernel.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include <array>

#include "core/error.hpp"
#include "gpu/source.hpp"

namespace beadloop::kernels {
namespace {

template <class Function>
Function* symbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  void* address = handle == nullptr ? nullptr : dlsym(handle, name);
  if (address == nullptr) throw InputError("a formula on the cuda back end needs {}: {}", library, dlerror());
  return reinterpret_cast<Function*>(address);
}

// Each call looks its function up once.
#define BL_FROM(library, name)                                         \
  ([] {                                                                \
    static auto* const found = symbol<decltype(name)>(library, #name); \
    return found;                                                      \
  }())
#define BL_NVRTC(name) BL_FROM(BEADLOOP_NVRTC_LIBRARY, name)
#define BL_DRIVER(name) BL_FROM("libcuda.so.1", name)

void check(int status, const char* doing) {
  if (status != 0) throw std::runtime_error(fmt::format("CUDA failed while {}, with code {}", doing, status));
}

}  // namespace

std::string compile_formula_kernel(const Tables& tables, int capability) {
  const std::string source = job_definitions(tables) + kernel_source("cuda/formula_kernel.cuh");
  nvrtcProgram program = nullptr;
  check(BL_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "formula.cu", 0, nullptr, nullptr),
        "reading the formula");
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(&program,
                                                                            BL_NVRTC(nvrtcDestroyProgram));
  const std::string target = fmt::format("--gpu-architecture=sm_{}", capability);
  const std::array options{target.c_str(), "--std=c++17"};
  std::size_t size = 0;
  if (BL_NVRTC(nvrtcCompileProgram)(program, options.size(), options.data()) != NVRTC_SUCCESS) {
    check(BL_NVRTC(nvrtcGetProgramLogSize)(program, &size), "compiling the formula");
    std::string log(size, '\0');
    check(BL_NVRTC(nvrtcGetProgramLog)(program, log.data()), "compiling the formula");
    throw std::runtime_error("NVRTC could not build the formula's kernel:\n" + log);
  }
  check(BL_NVRTC(nvrtcGetCUBINSize)(program, &size), "compiling the formula");
  std::string code(size, '\0');
  check(BL_NVRTC(nvrtcGetCUBIN)(program, code.data()), "compiling the formula");
  return code;
}

RuntimeKernel::RuntimeKernel(const std::string& machine_code) {
  check(BL_DRIVER(cuModuleLoadData)(&module_, machine_code.data()), "loading the formula");
  check(BL_DRIVER(cuModuleGetFunction)(&function_, module_, "by_formula"), "loading the formula");
  unload_ = BL_DRIVER(cuModuleUnload);
}

RuntimeKernel::~RuntimeKernel() {
  unload_(module_);
}

void RuntimeKernel::launch(LaunchArguments arguments, int groups, int group_size, std::size_t shared_bytes,
                           CUstream stream) const {
  void* pointer = &arguments;
  check(BL_DRIVER(cuLaunchKernel)(function_, groups, 1, 1, group_size, 1, 1, shared_bytes, stream, &pointer,
                                  nullptr),
        "starting the tracker");
}

}  // namespace beadloop::kernels
