#pragma once

#include <list>

#include "backends/cuda/handles.hpp"
#include "backends/gpu/frame_launches.hpp"

namespace beadloop::kernels {

/// Runs a plan's steps on whole frames, on the current GPU. Not thread-safe.
class CudaFrameFilters {
 public:
  /// The frame and the plan's constants are in the GPU's memory. They and the stream must outlive it.
  CudaFrameFilters(const FilterPlan& plan, std::byte* frame, const float* constants, cudaStream_t stream);
  ~CudaFrameFilters();
  CudaFrameFilters(const CudaFrameFilters&) = delete;
  CudaFrameFilters& operator=(const CudaFrameFilters&) = delete;

  void enqueue();

  /// Rows without padding.
  [[nodiscard]] const float* result() const { return buffers_[launches_.result]; }

 private:
  class Transform;

  FrameLaunches launches_;
  const float* constants_;
  cudaStream_t stream_;
  std::vector<DeviceArray<float>> owned_;
  std::vector<float*> buffers_;
  std::list<Transform> transforms_;
};

}  // namespace beadloop::kernels
