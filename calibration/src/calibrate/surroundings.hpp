// Finding the other beads around a listed one.
#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/cpu_team.hpp"
#include "calibrate/roundness.hpp"
#include "kernel_names.hpp"

namespace beadloop::calibrating {

/// Finds centres of symmetry in a stack's frames, for tables without a calibration. Not thread-safe.
class CentreFinder {
 public:
  /// The tables must outlive it.
  explicit CentreFinder(const Tables& tables) : tables_(&tables), workspace_(tables) {}

  [[nodiscard]] const Job& job() const { return tables_->job; }
  /// As Bead::spike, from the noise around a place.
  [[nodiscard]] float spike_at(const ImageView& frame, Point place) const;
  /// `bead` is any listed one near `start`.
  Symmetry centre_near(const ImageView& frame, std::size_t bead, Point start, SymmetryLimits limits) {
    return cpu_.centre(*tables_, bead, frame, start, limits, workspace_);
  }

 private:
  const Tables* tables_;
  CpuKernels cpu_ = best_cpu_kernels();
  Workspace workspace_;
};

/// What some frames of a stack show around one bead.
class Surroundings {
 public:
  /// With an `arm`, the bead is known to lie at `home`, and what is at the arm's end is part of it.
  explicit Surroundings(Point home, std::optional<Point> arm = {}) : place_(home), arm_(arm) {}

  /// By the symmetry of the gradients.
  void look(CentreFinder& finder, const ImageView& frame, std::size_t bead, float reach_px);
  /// By roundness. That takes longer, but also finds beads whose rings cross.
  void look_closely(const ImageView& frame, int roi_px, float reach_px);

  /// As BeadModel has it.
  [[nodiscard]] float clearance_px() const { return clearance_px_; }
  /// Where the beads are, from this one, whose rings may reach into its region. The nearest is first.
  [[nodiscard]] std::vector<Point> neighbours(int roi_px) const;

 private:
  struct Other {
    Point offset;
    int looks;
    int last_look;
  };

  void note(std::span<const RoundObject> found, int roi_px, float reach_px);

  Point place_;
  std::optional<Point> arm_;
  int looks_ = 0;
  float clearance_px_ = std::numeric_limits<float>::infinity();
  std::vector<Other> others_;
};

inline double distance_px(Point a, Point b = {}) {
  return std::hypot(a.x_px - b.x_px, a.y_px - b.y_px);
}

}  // namespace beadloop::calibrating
