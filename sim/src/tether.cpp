#include "sim/tether.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/position.hpp"

namespace beadloop::sim {
namespace {

// Marko's two-state model of DNA (2007): the twist persistence lengths of the stretched part and of
// plectonemes.
constexpr double kTwistPersistenceUm = 0.095;
constexpr double kPlectonemePersistenceUm = 0.024;
// Unwinding melts it at this torque, and then shortens it no further.
constexpr double kMeltingPnUm = 0.010;
// Two molecules are attached this share of their contour apart, and then wind on a helix of this radius.
constexpr double kSeparationShare = 0.35;
constexpr double kBraidRadiusUm = 0.003;
// The bead reaches the surface before all of the contour is wound up.
constexpr double kMinFreeShare = 0.05;

}  // namespace

Tether::State Tether::under(double force_pn, double turns) const {
  const double wound = std::abs(turns);
  if (kind == TetherKind::nicked || wound == 0) return {contour_um, 0};
  if (kind == TetherKind::doubled) {
    // They cross at half a turn.
    const double across = kSeparationShare * std::sin(std::numbers::pi * std::min(wound, 0.5)) +
                          kTurnRad * kBraidRadiusUm * std::max(wound - 0.5, 0.0) / contour_um;
    return {contour_um * std::sqrt(std::max(1 - across * across, kMinFreeShare * kMinFreeShare)), 0};
  }
  // The energy that stretching gains for each unit of length. The series fails at the lowest forces.
  const double gain_pn = std::max(force_pn - std::sqrt(kt_pn_um * force_pn / persistence_um), 0.1 * force_pn);
  const double buckling = std::sqrt(2 * kt_pn_um * kPlectonemePersistenceUm * gain_pn /
                                    (1 - kPlectonemePersistenceUm / kTwistPersistenceUm));
  const auto turns_at_buckling = [&](double twist_persistence_um) {
    return buckling * contour_um / (kTurnRad * kt_pn_um * twist_persistence_um);
  };
  const double first = turns_at_buckling(kTwistPersistenceUm);
  const bool melts = turns < 0 && buckling > kMeltingPnUm;
  const double coiled = melts ? 0 : (wound - first) / (turns_at_buckling(kPlectonemePersistenceUm) - first);
  return {contour_um * std::clamp(1 - coiled, kMinFreeShare, 1.0),
          std::copysign(std::min(buckling * wound / first, melts ? kMeltingPnUm : buckling), turns)};
}

}  // namespace beadloop::sim
