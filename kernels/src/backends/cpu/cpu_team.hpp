#pragma once

#include <hwy/aligned_allocator.h>

#include <array>
#include <memory>

#include "backends/cpu/formula_evaluator.hpp"
#include "backends/cpu/region_filters.hpp"
#include "core/image.hpp"
#include "core/regions.hpp"
#include "tables.hpp"

namespace beadloop::kernels {

/// One thread's room for turning a template.
struct TurningRoom {
  explicit TurningRoom(const Job& job);

  /// A place between two knots is rounded to one of so many, which moves it by a thousandth of a pixel at
  /// most.
  static constexpr int kPhaseBits = 9;
  static constexpr int kPhases = 1 << kPhaseBits;
  /// Knots of room all round, for the taps and for a line that runs past its end.
  static constexpr int kBorder = 12;
  /// Of four knots, in fixed point. Each is there twice, for a value and for its slope.
  using Weights = std::array<std::int32_t, 4>;

  [[nodiscard]] std::int16_t* upright_at(std::ptrdiff_t x, std::ptrdiff_t y) const {
    return &upright[(y + kBorder) * upright_pitch + 2 * (x + kBorder)];
  }
  /// A row of values is followed by that of their slopes along z.
  [[nodiscard]] std::int16_t* turned_at(std::ptrdiff_t x, std::ptrdiff_t y) const {
    return &turned[(y + kBorder) * 2 * turned_pitch + x + kBorder];
  }

  std::array<Weights, kPhases> weights{};
  std::ptrdiff_t turned_pitch;
  std::ptrdiff_t upright_pitch;
  /// The part that turns at one height, before and after it is turned.
  hwy::AlignedFreeUniquePtr<std::int16_t[]> upright;
  hwy::AlignedFreeUniquePtr<std::int16_t[]> turned;
  /// For the same knots as Workspace::blended.
  hwy::AlignedFreeUniquePtr<std::int16_t[]> angle_slopes;
  /// How far each column is from the bead, as a share of half the side.
  hwy::AlignedFreeUniquePtr<std::int16_t[]> columns;
};

/// One thread's scratch memory.
struct Workspace {
  /// `with_angles` serves other tables too, which are no wider.
  explicit Workspace(const Tables& tables, bool with_angles = false);

  /// Rows and arrays are padded by this many floats, the length of the widest vector.
  static constexpr int kPadding = 16;
  /// The widest vector holds this many coefficients.
  static constexpr int kMaxShorts = 2 * kPadding;
  /// A template's value, its three slopes, and its second derivatives along x and y.
  static constexpr int kDrawnParts = 6;

  /// Room for the knots under a row of the region, from any start.
  static constexpr std::ptrdiff_t blended_pitch(int roi) {
    return std::ptrdiff_t{(roi + kMaxShorts - 1) / kMaxShorts + 1} * kMaxShorts;
  }

  int pitch;  ///< of the region, in floats
  hwy::AlignedFreeUniquePtr<float[]> region;
  /// A template's coefficients at one height, and their slopes along z.
  hwy::AlignedFreeUniquePtr<std::int16_t[]> blended;
  /// One vector's columns of the template, as [row][part][lane].
  hwy::AlignedFreeUniquePtr<std::int16_t[]> drawn;
  hwy::AlignedFreeUniquePtr<float[]> scratch;
  std::unique_ptr<TurningRoom> turning;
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
  // These are of all beads.
  const Lead* leads;
  BeadState* states;
  float* memory;
  Finding* findings;
};

struct SymmetryLimits {
  /// These two are as in Bead.
  float spike;
  float window_px;
  float tolerance_px;
  /// As for centre_of_gradients().
  bool lopsided = false;
};

/// A centre of symmetry, whether or not it is clear enough to be called valid.
struct Symmetry {
  Point centre;
  float strength = 0;  ///< of the rings around it
  bool plausible = false;
  bool certain = false;  ///< too symmetric to be noise
};

/// The fit of one frame of a stack, as a calibration needs to see it.
struct Examination {
  /// Where these start, and then where they ended.
  Estimate estimate{};
  std::vector<Neighbour> neighbours;
  Result result{};
  float variance = 0;
  /// The region's first pixel in the crop.
  int left = 0;
  int top = 0;
  /// The map of its blocks' weights, until the next frame; null if they are all 1.
  const float* weights = nullptr;
  /// The bead's memory, which serves one set of tables.
  std::vector<float> memory;
  /// Whether a bead with an angle is sought near the estimate's place, at any height and angle.
  bool searches = false;
  /// After a search, what the fit left of each pixel of the region, in units of P.
  std::vector<float> residuals;
};

struct CpuKernels {
  void (*follow)(const CpuBatch& batch, Workspace& workspace);
  Symmetry (*centre)(const Tables& tables, std::size_t bead, const ImageView& frame, Point start,
                     SymmetryLimits limits, Workspace& workspace);
  /// For tables of one bead and one crop's size. The bead's home is given in that crop.
  void (*examine)(const Tables& tables, const ImageView& crop, int home_x, int home_y,
                  Examination& examination, Workspace& workspace);
  const char* instruction_set;
};

/// The kernels for the widest vectors that this CPU has. Call it during set-up.
CpuKernels best_cpu_kernels();

}  // namespace beadloop::kernels
