#pragma once

#include <memory>

#include "kernels/backends.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

/// Throws InputError, with the reason, if there is no CUDA device.
std::unique_ptr<Backend> make_cuda_backend(const std::shared_ptr<const Tables>& tables,
                                           const BackendOptions& options);

Device cuda_device();

}  // namespace beadloop::kernels
