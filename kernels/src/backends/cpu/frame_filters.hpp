#pragma once

#include <deque>

#include "backends/cpu/filter_kernels.hpp"
#include "backends/cpu/fourier.hpp"
#include "backends/cpu/worker_pool.hpp"
#include "core/frame_pool.hpp"

namespace beadloop::kernels {

/// Runs a plan's steps on whole frames. Not thread-safe.
class CpuFrameFilters {
 public:
  /// Both must outlive it.
  CpuFrameFilters(const FilterPlan& plan, WorkerPool& workers);

  /// The result stays until the next call. Real-time-safe.
  ImageView run(const ImageView& frame);

  [[nodiscard]] const char* instruction_set() const { return kernels_.instruction_set; }

 private:
  void run(const Pass& pass, const ImageView& in, const MutableImageView& out);
  void run(const RecursiveStep& step, const ImageView& in, const MutableImageView& out);

  const FilterPlan* plan_;
  WorkerPool* workers_;
  CpuFilterKernels kernels_ = best_cpu_filter_kernels();
  /// The steps take turns to write to these.
  FramePool images_;
  /// A row for each thread.
  FramePool work_;
  std::deque<CpuFourier> fouriers_;
};

}  // namespace beadloop::kernels
