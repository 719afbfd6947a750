#pragma once

#include "backends/cpu/filter_kernels.hpp"
#include "core/frame_pool.hpp"

namespace beadloop::kernels {

/// One thread's way of getting regions through a plan's passes.
class CpuRegionFilters {
 public:
  /// The plan must outlive it.
  explicit CpuRegionFilters(const FilterPlan& plan);

  /// Fills `region` from `source`, which is what the passes start from. Returns whether the sensor is
  /// saturated there. Real-time-safe.
  [[nodiscard]] bool load(const ImageView& sensor, const ImageView& source, const Target& region) const;

  /// The pixels of the source that a region needs.
  [[nodiscard]] Rect source_of(Rect region) const;

 private:
  const FilterPlan* plan_;
  CpuFilterKernels kernels_ = best_cpu_filter_kernels();
  FramePool patches_;
};

}  // namespace beadloop::kernels
