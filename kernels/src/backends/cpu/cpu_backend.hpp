#pragma once

#include <memory>

#include "kernels/filterer.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

std::unique_ptr<Backend> make_cpu_backend(std::shared_ptr<const Tables> tables,
                                          const BackendOptions& options);

std::unique_ptr<Filterer> make_cpu_filterer(FilterPlan plan, const BackendOptions& options);

Device cpu_device();

}  // namespace beadloop::kernels
