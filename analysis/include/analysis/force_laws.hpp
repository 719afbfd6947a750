// Curves that are fitted to forces.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/estimate.hpp"

namespace beadloop {

/// A force, and the magnet's position or the extension at which it was measured.
struct ForcePoint {
  Estimate at;
  Estimate force_pn;
};

// Each fit passes over points that are not known, and gives nothing if too few remain. If the points scatter
// by more than their errors, the fit's errors are widened by as much.

/// The force falls as force_pn * exp(-position / decay). A second such term is added if the points clearly
/// ask for it.
struct MagnetLaw {
  struct Term {
    Estimate force_pn;
    Estimate decay;
  };
  std::vector<Term> terms;
  /// The root of chi2 for each degree of freedom.
  double misfit = kUnknown;

  [[nodiscard]] double force_pn(double position) const;
};
std::optional<MagnetLaw> fit_magnet_law(std::span<const ForcePoint> points);

/// Marko and Siggia's interpolation. Above this force DNA stretches beyond its contour, so such points are
/// passed over.
inline constexpr double kMaxEntropicPn = 10;

struct WormLikeChain {
  Estimate contour_um;
  Estimate persistence_um;
  double misfit = kUnknown;
  double kt_pn_um = 0;

  [[nodiscard]] double extension_um(double force_pn) const;
};
std::optional<WormLikeChain> fit_worm_like_chain(std::span<const ForcePoint> points, double temperature_k);

}  // namespace beadloop
