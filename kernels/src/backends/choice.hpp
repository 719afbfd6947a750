#pragma once

#include <memory>

#include "backends/follower.hpp"
#include "kernels/backends.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

/// On the device that the options name, or else on the fastest, and attached to the pool. Null if that is the
/// CPU.
std::unique_ptr<Follower> make_device_follower(const std::shared_ptr<const Tables>& tables,
                                               const FramePool& pool, const BackendOptions& options);

}  // namespace beadloop::kernels
