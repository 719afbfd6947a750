#pragma once

#include <hwy/aligned_allocator.h>

#include <memory>

#include "backends/cpu/formula_evaluator.hpp"
#include "backends/cpu/region_filters.hpp"
#include "core/image.hpp"
#include "core/regions.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

/// One thread's scratch memory.
struct Workspace {
  explicit Workspace(const Tables& tables);

  /// Rows and arrays are padded by this many floats, the length of the widest vector.
  static constexpr int kPadding = 16;
  /// Enough for the knots of any calibration. It is no power of two, so that the arrays spread over the
  /// cache.
  static constexpr std::ptrdiff_t kArrayLength = 2 * kMaxRoiPx + 3 * kPadding;
  /// What the plain fit keeps for each column of tiles.
  static constexpr int kColumnVectors = 7;

  int pitch;  ///< of the region, in floats
  hwy::AlignedFreeUniquePtr<float[]> region;
  hwy::AlignedFreeUniquePtr<float[]> arrays;
  hwy::AlignedFreeUniquePtr<float[]> columns;
  hwy::AlignedFreeUniquePtr<float[]> rounders;
  hwy::AlignedFreeUniquePtr<float[]> scratch;
  std::unique_ptr<FormulaEvaluator> formula;
  std::unique_ptr<CpuRegionFilters> filters;
};

/// Some consecutive beads of one frame.
struct CpuBatch {
  const Tables* tables;
  ImageView sensor;
  /// The same, unless it was filtered as a whole.
  ImageView frame;
  std::size_t first;
  std::size_t end;
  BeadState* states;    ///< of all beads
  Position* positions;  ///< of all beads
};

/// As in Bead.
struct SymmetryLimits {
  float spike;
  float window_px;
};

/// A centre of symmetry, whether or not it is clear enough to be called valid.
struct Symmetry {
  Point centre;
  float strength = 0;  ///< of the rings around it
  bool plausible = false;
  bool certain = false;  ///< too symmetric to be noise
};

/// The careful fit of one region, as a calibration needs to see it.
struct Examination {
  Estimate estimate{};  ///< where to start, and then where it ended
  Result result{};
  float variance = 0;
  bool disturbed = false;
  /// For each pixel of the region: what the model left of it, and how far it was trusted, from 0 to 1.
  std::vector<float> residuals;
  std::vector<float> weights;
};

struct CpuKernels {
  void (*follow)(const CpuBatch& batch, Workspace& workspace);
  Symmetry (*centre)(const Tables& tables, std::size_t bead, const ImageView& frame, Point start,
                     SymmetryLimits limits, Workspace& workspace);
  /// For tables of one bead and one region's size. The bead's home is given in that region.
  void (*examine)(const Tables& tables, const ImageView& region, int home_x, int home_y,
                  Examination& examination, Workspace& workspace);
  const char* instruction_set;
};

/// The kernels for the widest vectors that this CPU has. Call it during set-up.
CpuKernels best_cpu_kernels();

}  // namespace beadloop::kernels
