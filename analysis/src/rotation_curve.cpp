#include "analysis/rotation_curve.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "analysis/estimate.hpp"

namespace beadloop {
namespace {

// A change of extension counts when it is beyond this many standard errors, and beyond what drift and a bead
// that is attached off its axis can give.
constexpr double kMinSigmas = 4;
constexpr double kMinCuspUm = 0.03;
constexpr double kMinShorteningUm = 0.1;
// Two molecules have crossed after half a turn. One that is nearer to 0 than the second number is not
// twisted.
constexpr double kCrossedTurns = 0.5;
constexpr double kRelaxedTurns = 0.2;
// DNA under a few piconewtons has buckled after so many turns for each micrometre, and no usual tether needs
// fewer than the second number.
constexpr double kBucklingTurnsPerUm = 10;
constexpr double kMinBucklingTurns = 15;

/// How far below the relaxed tether the curve's first slope on this side ends, when it is drawn back to 0.
/// That of one molecule bends the other way. It is NaN if the side has too few points.
Estimate cusp_um(std::span<const RotationPoint> curve, const RotationPoint& relaxed, double side) {
  std::vector<RotationPoint> beyond;
  for (const RotationPoint& point : curve) {
    if (side * point.turns >= kCrossedTurns)
      beyond.push_back({side * point.turns, point.extension_um, point.sigma_um});
  }
  std::ranges::sort(beyond, {}, &RotationPoint::turns);
  // A second point that is twice as far out keeps the line's errors small.
  const auto far =
      std::ranges::find_if(beyond, [&](const RotationPoint& p) { return p.turns >= 2 * beyond[0].turns; });
  if (far == beyond.end()) return {};
  const RotationPoint& near = beyond[0];
  const double back = near.turns / (far->turns - near.turns);
  return {relaxed.extension_um - (near.extension_um + back * (near.extension_um - far->extension_um)),
          std::hypot(relaxed.sigma_um, (1 + back) * near.sigma_um, back * far->sigma_um)};
}

}  // namespace

const char* name_of(TetherKind kind) {
  return std::array{"unknown", "coilable", "nicked", "double"}[static_cast<std::size_t>(kind)];
}

TetherKind kind_of(std::span<const RotationPoint> curve) {
  if (curve.size() < 3) return TetherKind::unknown;
  const RotationPoint relaxed =
      std::ranges::min(curve, {}, [](const RotationPoint& p) { return std::abs(p.turns); });
  if (std::abs(relaxed.turns) > kRelaxedTurns) return TetherKind::unknown;
  const Estimate left = cusp_um(curve, relaxed, -1);
  const Estimate right = cusp_um(curve, relaxed, 1);
  // Two molecules have a cusp on both sides. One that may be noise leaves the kind open.
  const double least_um = std::fmin(left.value, right.value);
  if (std::isnan(least_um)) return TetherKind::unknown;
  if (least_um > kMinCuspUm) {
    const double sigmas =
        std::hypot(std::fmax(left.value / left.sigma, 0), std::fmax(right.value / right.sigma, 0));
    return sigmas > kMinSigmas ? TetherKind::doubled : TetherKind::unknown;
  }
  const auto [shortest, longest] = std::ranges::minmax(curve, {}, &RotationPoint::extension_um);
  const double shortening_um = longest.extension_um - shortest.extension_um;
  if (shortening_um >
      std::max(kMinShorteningUm, kMinSigmas * std::hypot(shortest.sigma_um, longest.sigma_um)))
    return TetherKind::coilable;
  // Under a high force only winding buckles a molecule, and the axis may count either way.
  const double reach = std::min(-curve.front().turns, curve.back().turns);
  const bool far_enough = reach >= std::max(kMinBucklingTurns, kBucklingTurnsPerUm * longest.extension_um);
  return far_enough && shortening_um < 2 * kMinShorteningUm ? TetherKind::nicked : TetherKind::unknown;
}

}  // namespace beadloop
