#pragma once

#include <list>

#include "backends/gpu/frame_launches.hpp"
#include "backends/opencl/opencl.hpp"

namespace beadloop::kernels {

/// Runs a plan's steps on whole frames, on a queue. Not thread-safe.
class OpenClFrameFilters {
 public:
  /// `constants` holds the plan's.
  OpenClFrameFilters(const FilterPlan& plan, const cl::Buffer& frame, cl::Buffer constants,
                     cl::CommandQueue queue);
  ~OpenClFrameFilters();
  OpenClFrameFilters(const OpenClFrameFilters&) = delete;
  OpenClFrameFilters& operator=(const OpenClFrameFilters&) = delete;

  void enqueue();

  /// Rows without padding.
  [[nodiscard]] const cl::Buffer& result() const { return buffers_[launches_.result]; }

 private:
  class Transform;

  FrameLaunches launches_;
  cl::CommandQueue queue_;
  cl::Buffer constants_;
  std::vector<cl::Buffer> buffers_;
  std::vector<cl::Kernel> kernels_;
  std::list<Transform> transforms_;
};

}  // namespace beadloop::kernels
