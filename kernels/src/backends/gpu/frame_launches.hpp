#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backends/gpu/frame_arguments.h"
#include "filters/plan.hpp"

namespace beadloop::kernels {

/// What a GPU does to run a plan's steps on a frame, whatever its language.
struct FrameLaunches {
  /// The first five are kernels of gpu/frame_filters.inl. The transforms are between real images and half
  /// spectra, and scale nothing.
  enum class Kind : std::uint8_t {
    run_pass,
    shape_spectrum,
    sum_tiles,
    carry_states,
    filter_tiles,
    transform,
    transform_back
  };
  static constexpr std::array kKernelNames{"run_pass", "shape_spectrum", "sum_tiles", "carry_states",
                                           "filter_tiles"};

  /// The frame's rows lie as in a FramePool. Those of the images have no padding.
  enum Buffer : std::uint8_t { kFrame, kImage, kOtherImage, kSpectrum, kAcross, kDown, kNested, kBuffers };

  struct Launch {
    Kind kind;
    std::size_t groups;
    FrameArguments arguments;
    Buffer in, out;
    Buffer across_carries = kAcross;

    [[nodiscard]] bool is_transform() const {
      return kind == Kind::transform || kind == Kind::transform_back;
    }
  };

  explicit FrameLaunches(const FilterPlan& plan);

  std::vector<Launch> launches;
  /// How large each buffer must be. The frame's is the caller's own.
  std::array<std::size_t, kBuffers> floats{};
  Buffer result = kFrame;

 private:
  void reserve(Buffer buffer, std::size_t rows, std::size_t columns);
  void add_carries(Launch launch);
  void add_recursion(Launch launch, const RecursiveStep& step);
  void add_fourier(Launch launch, Band band);
};

}  // namespace beadloop::kernels
