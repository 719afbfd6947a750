#pragma once

#include "core/image.hpp"
#include "filters/plan.hpp"

namespace beadloop::kernels {

inline Patch patch_of(const ImageView& image) {
  return {reinterpret_cast<const unsigned char*>(image.data),
          static_cast<int>(image.stride_bytes),
          static_cast<int>(pixel_bytes(image.format.type)),
          {0, 0, image.format.width - 1, image.format.height - 1}};
}

/// Floats that are to be written, from the first pixel of `rect`. Their rows are padded to whole vectors.
struct Target {
  float* pixels;
  std::ptrdiff_t pitch;
  Rect rect;
};

/// The recursive kernels take this many rows or columns at once.
inline constexpr int kBundleLines = 32;

/// All are real-time-safe.
struct CpuFilterKernels {
  /// `dividend` is needed only if the pass divides.
  void (*pass)(const Pass& pass, const float* constants, const Patch& in, const Patch& dividend,
               const Target& out);
  /// The plan's first pass, from its packed maps, for at least 16 columns. Returns what `saturated` would.
  bool (*packed_pass)(const FilterPlan& plan, const PackedMaps& maps, const Patch& in, const Target& out);
  /// A bundle of rows, or of columns in place, from line `first`. The rows of the images are padded to whole
  /// bundles, and `work` has 2 * kBundleLines floats for each pixel of a padded line.
  void (*recurse_across)(const Recursion& recursion, const ImageView& in, const MutableImageView& out,
                         int first, float* work);
  void (*recurse_down)(const Recursion& recursion, const ImageView* dividend, const MutableImageView& image,
                       int first, float* work);
  /// Whether a pixel of `rect` that is not masked is at full scale.
  bool (*saturated)(const RegionJob& job, const float* constants, const Patch& sensor, Rect rect);
  const char* instruction_set;
};

/// The kernels for the widest vectors that this CPU has. Call it during set-up.
CpuFilterKernels best_cpu_filter_kernels();

}  // namespace beadloop::kernels
