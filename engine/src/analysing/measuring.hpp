// What is measured in each stretch of a trace.
#pragma once

#include "analysis/force_laws.hpp"
#include "analysis/rotation_curve.hpp"
#include "analysis/steps.hpp"
#include "engine/analysing.hpp"
#include "stretches.hpp"

namespace beadloop::analysing {

struct TimedDwell {
  double start_s;
  double end_s;
  Estimate level_um;
  /// Whether a step was seen at its start, and at its end.
  bool follows_step;
  bool ends_in_step;
};

/// An analysis fills in only what it needs.
struct Measured {
  Stretch stretch;
  std::size_t frames = 0;
  Estimate extension_um;
  Force force;
  /// Of x, y and z, by their times.
  std::map<double, Triple> deviations_um;
  std::vector<TimedDwell> dwells;
  std::optional<Hopping> hopping;
  Estimate angle_rad;
  Estimate angle_variance;
  /// What is wrong with its clock.
  Findings findings;
};

struct RotationCurve {
  struct Point {
    const Measured* rest;
    double shift_rad = kUnknown;
    Estimate torque_pn_nm;
  };

  /// By rising turns.
  std::vector<Point> points;
  TetherKind kind = TetherKind::unknown;
};

struct MeasuredBead {
  std::uint32_t bead = 0;
  std::vector<Measured> stretches;
  std::optional<MagnetLaw> law;
  std::optional<WormLikeChain> chain;
  /// One for each force at which it was turned.
  std::vector<RotationCurve> curves;
};

/// Measures on all cores, and gives the beads in order.
void measure_beads(Analysis analysis, const SampleStore& store, const AnalysisJob& job, const FrontEnd& user,
                   const std::function<void(const MeasuredBead&)>& use);

}  // namespace beadloop::analysing
