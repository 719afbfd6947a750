#pragma once

#include <chrono>
#include <string>

#include "backends/gpu/types.h"
#include "tables.hpp"

namespace beadloop::kernels {

/// How long a live run waits for a device's results.
inline constexpr std::chrono::seconds kLivePatience{2};

/// GPUs move pixels in aligned chunks of this size.
inline constexpr int kChunkBytes = 16;

inline int chunks(std::size_t bytes) {
  return static_cast<int>((bytes + kChunkBytes - 1) / kChunkBytes);
}

/// In chunks. A region may start anywhere in one, and an odd pitch spreads its rows over the memory banks.
inline int region_pitch(const Tables& tables) {
  return (chunks(tables.job.roi * pixel_bytes(tables.region_type())) + 1) | 1;
}

inline std::size_t region_bytes(const Tables& tables) {
  return std::size_t{kChunkBytes} * region_pitch(tables) * tables.job.roi;
}

/// A group's scratch memory, which for the fit ends with its blended template.
inline std::size_t scratch_bytes(const Tables& tables) {
  const Job& job = tables.job;
  return sizeof(float) * (tables.scratch_floats + (tables.by_fit() ? blended_floats(job.roi) : 0) +
                          (job.fit.has_angles != 0 ? turning_floats(job.roi, job.fit.side) : 0));
}

/// What a group needs for the passes over a region.
inline std::size_t patch_bytes(const Tables& tables) {
  return tables.filters ? sizeof(float) * BL_PATCHES * tables.filters->job.patch_floats : 0;
}

/// A file of kernel source that is embedded in the program, with every file that it includes written out
/// once.
std::string kernel_source(const std::string& name);

/// The macros that fix the pixel type and the formula of a kernel that is built at run time.
std::string job_definitions(const Tables& tables);

}  // namespace beadloop::kernels
