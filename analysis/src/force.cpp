#include "analysis/force.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/allan.hpp"
#include "analysis/known_values.hpp"
#include "core/median.hpp"
#include "sound_part.hpp"

namespace beadloop {
namespace {

// Two extensions or forces of one stretch differ when they are this share and so many standard errors apart.
constexpr double kChangeShare = 0.1;
constexpr double kChangeSigmas = 5;
// The motion across the field is larger by the radius over the extension, which is seldom less than this.
constexpr double kMinAcrossShare = 0.1;
// The radius, the viscosity and the height are not known well enough to mind a smaller difference of the
// drag.
constexpr double kOddDragFactor = 1.4;

/// Of so many equal parts, leaving out those that are nearly empty.
std::vector<double> means_of_parts(std::span<const double> values, std::size_t parts) {
  const std::size_t size = values.size() / parts;
  const std::size_t usual = count_known(values) / parts;
  std::vector<double> means;
  for (std::size_t i = 0; i < parts; ++i) {
    if (const auto part = values.subspan(i * size, size); 2 * count_known(part) > usual)
      means.push_back(mean_of_known(part));
  }
  return means;
}

void check_extension(std::span<const double> z_um, const Pendulum& pendulum, double extension_um,
                     Findings& findings) {
  if (!(extension_um > 0))
    return findings.add(Reason::no_extension, "its mean z is not above 0; z must be the tether's extension");
  constexpr std::size_t kParts = 16;
  const std::vector<double> means = means_of_parts(z_um, kParts);
  if (means.size() < 2) return;
  std::vector<double> steps;
  for (std::size_t i = 1; i < means.size(); ++i) steps.push_back(std::abs(means[i] - means[i - 1]));
  const auto [lowest, highest] = std::ranges::minmax(means);
  if (highest - lowest > kChangeShare * extension_um + kChangeSigmas * kSigmaPerMedian * median(steps)) {
    findings.add(
        Reason::unsteady,
        "its extension changes between {:.3g} and {:.3g} um, as when it is zeroed or the magnet moves",
        lowest + pendulum.z_offset_um, highest + pendulum.z_offset_um);
  }
}

/// Half the mean square of the change over a lag. That is the variance for a long lag, without most of any
/// drift.
double variance_over(std::span<const double> values, std::span<const double> only_where, std::size_t lag) {
  double sum = 0;
  double pairs = 0;
  for (std::size_t i = lag; i < values.size(); ++i) {
    if (std::isnan(values[i] + values[i - lag] + only_where[i] + only_where[i - lag])) continue;
    sum += std::pow(values[i] - values[i - lag], 2);
    ++pairs;
  }
  return sum / (2 * pairs);
}

bool seems_across(const Fluctuations& bead, const Well& well) {
  if (bead.other_um.empty()) return false;
  constexpr double kLagRelaxations = 5;
  const auto lag =
      static_cast<std::size_t>(kLagRelaxations / (kTurnRad * well.corner_hz * bead.sampling.period_s)) + 1;
  const double ratio =
      variance_over(bead.um, bead.other_um, lag) / variance_over(bead.other_um, bead.um, lag);
  // Each variance has about the fit's error.
  return std::isfinite(ratio) &&
         std::log(ratio) > kMinAcrossShare + kChangeSigmas * well.variance.sigma / well.variance.value;
}

/// Faxen's, for motion along a wall, in pN s/um.
double drag_of(double radius_um, double extension_um, const Pendulum& pendulum) {
  // Vogel's equation for water.
  const double viscosity_mpa_s =
      pendulum.viscosity_mpa_s.value_or(0.02939 * std::exp(507.88 / (pendulum.temperature_k - 149.3)));
  const double q = radius_um / (radius_um + extension_um);
  return 3 * kTurnRad * 1e-3 * viscosity_mpa_s * radius_um /
         (1 - 9 * q / 16 + std::pow(q, 3) / 8 - 45 * std::pow(q, 4) / 256 - std::pow(q, 5) / 16);
}

/// The mean of the pieces by their frames, with errors that are independent.
Estimate mean_by_frames(std::span<const Force> pieces, const auto& estimate_of) {
  return mean_of(pieces, estimate_of, [](const Force& piece) { return piece.well.frames; });
}

Estimate inverse_of(const Estimate& estimate) {
  return {1 / estimate.value, estimate.sigma / (estimate.value * estimate.value)};
}

}  // namespace

Force estimate_force(const Fluctuations& bead, const Pendulum& pendulum) {
  Force force{.well = fit_well(bead.um, bead.sampling)};
  Findings& findings = force.well.findings;
  for (std::size_t i = 0; i < bead.um.size(); ++i) {
    if (std::isnan(bead.um[i])) bead.z_um[i] = kUnknown;
  }
  const double extension_um = mean_of_known(bead.z_um) + pendulum.z_offset_um;
  force.extension_um = {extension_um, std::fmax(error_of_mean(bead.z_um), 0)};
  if (!findings.has(Reason::too_few_frames)) check_extension(bead.z_um, pendulum, extension_um, findings);
  if (!findings.valid()) return force;

  const bool looks_across = seems_across(bead, force.well);
  const bool adds_radius = pendulum.radius_um && pendulum.is_across.value_or(looks_across);
  if (looks_across && !(adds_radius && pendulum.is_across)) {
    findings.add(
        Reason::across_field,
        "it moves more along this axis than along the other, so this one seems to lie across the field; {}",
        adds_radius ? "the radius is added to the pendulum" : "take the other, or give --bead-radius-um");
  }
  const double length_um = extension_um + (adds_radius ? pendulum.radius_um.value_or(0) : 0);
  const auto force_of = [&](const Estimate& variance) {
    const double force_pn = kBoltzmannPnUmPerK * pendulum.temperature_k * length_um / variance.value;
    return Estimate{force_pn, force_pn * std::hypot(variance.sigma / variance.value,
                                                    force.extension_um.sigma / length_um)};
  };
  force.by_spectrum = force_of(force.well.variance);
  force.by_allan = force_of(force.well.variance_by_allan);
  if (pendulum.radius_um) {
    force.drag_ratio = force.by_spectrum.value / length_um / (kTurnRad * force.well.corner_hz) /
                       drag_of(*pendulum.radius_um, extension_um, pendulum);
    if (std::abs(std::log(force.drag_ratio)) > std::log(kOddDragFactor))
      findings.add(
          Reason::odd_drag,
          "its drag is {:.2g} times that of such a bead; check the pixel size, the frame rate and the radius",
          force.drag_ratio);
  }
  return force;
}

Force joined(std::span<const Force> pieces) {
  if (pieces.size() == 1) return pieces[0];
  std::vector<Force> valid;
  std::ranges::copy_if(pieces, std::back_inserter(valid),
                       [](const Force& piece) { return piece.well.findings.valid(); });
  const auto failed =
      std::ranges::find_if(pieces, [](const Force& piece) { return !piece.well.findings.valid(); });
  if (valid.empty()) return *failed;
  Force force = valid[0];
  Findings& findings = force.well.findings;
  if (failed != pieces.end()) {
    findings.add(Reason::part_left_out, "{} of its {} pieces are left out, and of the first: {}",
                 pieces.size() - valid.size(), pieces.size(), failed->well.findings.text());
  }
  // It is the variances that scatter evenly about the truth, and not the forces.
  force.by_spectrum =
      inverse_of(mean_by_frames(valid, [](const Force& piece) { return inverse_of(piece.by_spectrum); }));
  force.by_allan =
      inverse_of(mean_by_frames(valid, [](const Force& piece) { return inverse_of(piece.by_allan); }));
  force.extension_um = mean_by_frames(valid, [](const Force& piece) { return piece.extension_um; });
  force.well.corner_hz =
      mean_by_frames(valid, [](const Force& piece) { return Estimate{piece.well.corner_hz, 0}; }).value;
  force.well.frames = 0;
  for (const Force& piece : valid) {
    force.well.frames += piece.well.frames;
    findings.add(piece.well.findings);
    const double change = std::abs(std::log(piece.by_spectrum.value / force.by_spectrum.value));
    if (findings.valid() &&
        change > kChangeShare + kChangeSigmas * piece.by_spectrum.sigma / piece.by_spectrum.value)
      findings.add(Reason::unsteady, "its force is {:.3g} pN in one piece and {:.3g} in all",
                   piece.by_spectrum.value, force.by_spectrum.value);
  }
  if (!findings.valid()) force.by_spectrum = force.by_allan = {};
  return force;
}

}  // namespace beadloop
