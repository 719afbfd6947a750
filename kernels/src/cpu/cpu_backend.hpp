#pragma once

#include <memory>

#include "kernels/backends.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

std::unique_ptr<Backend> make_cpu_backend(std::shared_ptr<const Tables> tables,
                                          const BackendOptions& options);

Device cpu_device();

}  // namespace beadloop::kernels
