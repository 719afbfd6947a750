#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "backends/cuda/arguments.hpp"
#include "backends/cuda/confinement.hpp"
#include "backends/cuda/frame_filters.hpp"
#include "backends/cuda/handles.hpp"
#include "backends/cuda/runtime_kernel.hpp"
#include "core/frame_pool.hpp"
#include "kernels/backends.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

/// Follows beads `first` to `end` - 1 of a job on one GPU. Not thread-safe.
class GpuShare {
 public:
  /// The tables must outlive it.
  GpuShare(int device, const Tables& tables, std::size_t first, std::size_t end,
           const BackendOptions& options);
  ~GpuShare();
  GpuShare(const GpuShare&) = delete;
  GpuShare& operator=(const GpuShare&) = delete;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::size_t end() const { return end_; }

  /// The pool's memory must be registered with CUDA.
  void attach(const FramePool& pool);
  /// Frames are then copied, until the next pool is attached.
  void detach();

  // These are real-time-safe. Every result of a frame must be taken before the next one starts.
  void lead(std::size_t bead, const Lead& lead) {
    new_leads_.get()[bead - first_] = lead;
    leads_changed_ = true;
  }
  void start(const ImageView& frame, bool alone);
  /// Fills in the findings of all beads from `next` on: up to `least` by waiting, and then those that have
  /// arrived. Returns the first that it left.
  std::size_t take(std::size_t next, std::size_t least, std::span<Finding> findings);

  /// Writes its own beads' states into those of all.
  void read_states(std::span<BeadState> all);
  void reset();

 private:
  [[nodiscard]] std::size_t frame_bytes() const;
  [[nodiscard]] const void* kernel() const;
  void select() const;
  void copy(void* to, const void* from, std::size_t bytes);
  template <class T>
  DeviceArray<T> uploaded(std::span<const T> values);
  void plan_groups();
  void set_up_filters(const FilterPlan& plan);
  void launch();
  void dismiss_kernel();
  [[nodiscard]] bool has_result(std::size_t bead) const;
  void wait_for(std::size_t bead);

  int device_;
  const Tables* tables_;
  std::size_t first_;
  std::size_t end_;
  bool frames_on_gpu_;
  std::chrono::seconds patience_;
  std::optional<std::chrono::nanoseconds> lease_;
  std::chrono::steady_clock::time_point launched_;
  bool may_stay_ = false;
  cudaDeviceProp properties_{};
  std::optional<Confinement> confinement_;
  Stream stream_;
  PinnedArray<Parcel> results_;
  PinnedArray<AngleParcel> angles_;
  PinnedArray<Lead> new_leads_;
  DeviceArray<Lead> leads_;
  bool leads_changed_ = false;
  PinnedArray<Doorbell> doorbell_;
  DeviceArray<Order> relay_;
  DeviceArray<Bead> beads_;
  DeviceArray<int> queue_;
  DeviceArray<unsigned> served_;
  DeviceArray<float> floats_;
  DeviceArray<float> memory_;
  DeviceArray<BeadState> states_;
  DeviceArray<std::byte> rooms_;
  DeviceArray<std::byte> copy_;
  DeviceArray<std::byte> pool_copy_;
  DeviceArray<LineState> lines_;
  std::size_t line_count_ = 0;
  DeviceArray<unsigned> loaded_;
  DeviceArray<Pass> passes_;
  DeviceArray<float> constants_;
  DeviceArray<float> patches_;
  std::optional<CudaFrameFilters> frame_filters_;
  const FramePool* pool_ = nullptr;
  const std::byte* pool_on_device_ = nullptr;
  Doorbell* doorbell_on_device_ = nullptr;
  LaunchArguments arguments_{};
  int groups_ = 0;
  int group_size_ = 0;
  std::size_t shared_bytes_ = 0;
  std::optional<RuntimeKernel> formula_;
  /// It wraps in the first moments, so that every test and run sees that, and not just one of several days.
  Order order_ = 0U - 100;
  /// Whether a kernel was told to stay. It may have ended since.
  bool resident_ = false;
};

}  // namespace beadloop::kernels
