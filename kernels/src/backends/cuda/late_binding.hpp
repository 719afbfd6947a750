#pragma once

#include <dlfcn.h>

#include <stdexcept>

#include "core/error.hpp"

namespace beadloop::kernels {

/// Libraries that few jobs need are opened only then, so that a host without them can run everything else.
template <class Function>
Function* late_symbol(const char* job, const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  void* address = handle == nullptr ? nullptr : dlsym(handle, name);
  if (address == nullptr) throw InputError("{} on the cuda back end needs {}: {}", job, library, dlerror());
  return reinterpret_cast<Function*>(address);
}

// Each call looks its function up once.
#define BL_FROM(job, library, name)                                              \
  ([] {                                                                          \
    static auto* const found = late_symbol<decltype(name)>(job, library, #name); \
    return found;                                                                \
  }())

/// For what those libraries return.
inline void check_status(int status, const char* doing) {
  if (status != 0) throw std::runtime_error(fmt::format("CUDA failed while {}, with code {}", doing, status));
}

}  // namespace beadloop::kernels
