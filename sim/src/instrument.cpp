#include "sim/instrument.hpp"

#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_01.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

namespace beadloop::sim {
namespace {

constexpr double kBoltzmannPnUmPerK = 1.380649e-5;
constexpr double kBreakingPn = 10;
// A bead this far above its tether's length is out of sight.
constexpr double kGoneUm = 3;

/// Marko and Siggia's tension and its slope, at a share of the contour, in units of kT over the persistence
/// length.
std::pair<double, double> chain_tension(double share) {
  const double slack = 1 - share;
  return {0.25 / (slack * slack) - 0.25 + share, 0.5 / (slack * slack * slack) + 1};
}

/// By how much the wall raises the drag across it and towards it: Faxén's series, and Bevan and Prieve's fit
/// to Brenner's.
std::pair<double, double> wall_factors(double gap_um, double radius_um) {
  const double near = radius_um / (gap_um + radius_um);
  const double gap = gap_um / radius_um;
  return {
      1 / (1 - 9 * near / 16 + std::pow(near, 3) / 8 - 45 * std::pow(near, 4) / 256 - std::pow(near, 5) / 16),
      (6 * gap * gap + 9 * gap + 2) / (6 * gap * gap + 2 * gap)};
}

double approach_share(double duration_s, double lag_s) {
  return lag_s > 0 ? -std::expm1(-duration_s / lag_s) : 1;
}

}  // namespace

Instrument::Instrument(const InstrumentSettings& settings, const Settings& optics, double period_s,
                       double exposure_s)
    : settings_(settings),
      radius_um_(optics.bead_radius_um),
      kt_pn_um_(kBoltzmannPnUmPerK * settings.temperature_k),
      period_s_(period_s),
      exposure_s_(exposure_s),
      random_(optics.seed),
      beads_(optics.beads),
      magnet_mm_(std::min(settings.magnet_mm, settings.magnet_range_mm)),
      magnet_goal_mm_(magnet_mm_) {
  for (int i = 0; i < optics.beads; ++i) {
    Bead& bead = beads_[i];
    bead.stuck = i < settings.stuck;
    bead.hairpin = i >= optics.beads - settings.hairpins;
    bead.tether = {TetherKind::coilable, settings.contour_um, settings.persistence_um, kt_pn_um_};
    if (i < settings.stuck + settings.nicked + settings.doubled) bead.tether.kind = TetherKind::doubled;
    if (i < settings.stuck + settings.nicked) bead.tether.kind = TetherKind::nicked;
    bead.state = bead.tether.under(force_pn(), 0);
    if (!bead.stuck) bead.um[2] = rest_length_um(bead);
  }
}

bool Instrument::command(const std::string& name, double value) {
  if (name == "magnet_mm") {
    magnet_goal_mm_ = std::clamp(value, 0.0, settings_.magnet_range_mm);
  } else if (name == "piezo_um") {
    piezo_goal_um_ = std::clamp(value, -settings_.piezo_range_um, settings_.piezo_range_um);
  } else if (name == "turns" && settings_.turns_range > 0) {
    turns_goal_ = std::clamp(value, -settings_.turns_range, settings_.turns_range);
  } else if (name == "break" && value >= 0 && value < static_cast<double>(beads_.size())) {
    beads_[static_cast<std::size_t>(value)].broken = true;
  } else {
    return false;
  }
  return true;
}

double Instrument::force_pn() const {
  return settings_.force_pn * std::exp(-magnet_mm_ / settings_.decay_mm);
}

std::vector<Knob> Instrument::knobs() const {
  std::vector<Knob> all{{"magnet_mm", magnet_goal_mm_, 0, settings_.magnet_range_mm},
                        {"piezo_um", piezo_goal_um_, -settings_.piezo_range_um, settings_.piezo_range_um}};
  if (settings_.turns_range > 0)
    all.insert(all.begin(), {"turns", turns_goal_, -settings_.turns_range, settings_.turns_range});
  return all;
}

double Instrument::rest_length_um(const Bead& bead) const {
  const double tension = force_pn() / bead.tether.molecules() * settings_.persistence_um / kt_pn_um_;
  // The curve is convex, so from a start that is too long Newton's steps only shorten it.
  double share = 1 - 0.5 / std::sqrt(tension + 0.25);
  for (int i = 0; i < 6; ++i) {
    const auto [now, slope] = chain_tension(share);
    share -= (now - tension) / slope;
  }
  return share * bead.state.free_um;
}

void Instrument::move_actuators() {
  const double most_mm = settings_.magnet_mm_per_s * period_s_;
  magnet_mm_ += std::clamp((magnet_goal_mm_ - magnet_mm_) * approach_share(period_s_, settings_.magnet_lag_s),
                           -most_mm, most_mm);
  piezo_um_ += (piezo_goal_um_ - piezo_um_) * approach_share(period_s_, settings_.piezo_lag_s);
  const double most_turns = settings_.turns_per_s * period_s_;
  turns_ = std::clamp(turns_goal_, turns_ - most_turns, turns_ + most_turns);
}

// Each step is exact for a spring of the present stiffness, so it may be longer than z takes to relax. The
// drag is that at the mean height, which keeps the distribution Boltzmann's.
Instrument::Offset Instrument::diffuse(Bead& bead, double height_um, double duration_s) {
  if (!(duration_s > 0)) return bead.um;
  const double force = force_pn();
  const double contour = bead.state.free_um;
  const double free_drag = 6e-3 * std::numbers::pi * settings_.viscosity_mpa_s * radius_um_;
  const auto [across, towards] = wall_factors(std::max(height_um, 0.01 * radius_um_), radius_um_);
  const Offset drag{free_drag * across, free_drag * across, free_drag * towards};
  const int steps = std::clamp(static_cast<int>(duration_s * force / height_um / drag[0] / 0.1) + 1, 1, 1000);
  const double step_s = duration_s / steps;
  Offset mean{};
  auto& [x, y, z] = bead.um;
  for (int step = 0; step < steps; ++step) {
    const double length = std::max(std::sqrt(x * x + z * z), 1e-3 * contour);
    auto [tension, slope] = chain_tension(std::min(length / contour, 0.9999));
    tension *= bead.tether.molecules() * kt_pn_um_ / settings_.persistence_um;
    slope *= bead.tether.molecules() * kt_pn_um_ / settings_.persistence_um / contour;
    // The field holds the bead's rotation along x only, so along y the pendulum is a radius longer.
    Offset stiffness{tension / length, tension / (length + radius_um_), slope};
    Offset pull{-stiffness[0] * x, -stiffness[1] * y, force - tension * z / length};
    stiffness[0] += (slope - stiffness[0]) * x * x / (length * length);
    if (bead.broken) {
      stiffness.fill(1e-6);
      pull = {0, 0, force};
    }
    const double before_z = z;
    for (int axis = 0; axis < 3; ++axis) {
      const double relaxed = -std::expm1(-stiffness[axis] * step_s / drag[axis]);
      const double spread = std::sqrt(kt_pn_um_ / stiffness[axis] * relaxed * (2 - relaxed));
      mean[axis] += 0.5 * bead.um[axis] / steps;
      bead.um[axis] +=
          pull[axis] / stiffness[axis] * relaxed + spread * boost::normal_distribution<>()(random_);
    }
    z = std::abs(z);
    if (!bead.broken) z = std::min(z, std::midpoint(before_z, contour));
    for (int axis = 0; axis < 3; ++axis) mean[axis] += 0.5 * bead.um[axis] / steps;
  }
  return mean;
}

// The barrier lies half way between the hairpin's two states.
void Instrument::hop_or_break(Bead& bead) {
  const auto happens = [&](double per_s) {
    return boost::uniform_01<>()(random_) < -std::expm1(-per_s * period_s_);
  };
  if (happens(settings_.breaks_per_s * std::exp(force_pn() / kBreakingPn))) bead.broken = true;
  const double tilt = 0.5 * (force_pn() - settings_.hairpin_pn) * settings_.hairpin_um / kt_pn_um_;
  if (!bead.hairpin || bead.broken || !happens(settings_.hairpin_per_s * std::exp(bead.open ? -tilt : tilt)))
    return;
  bead.open = !bead.open;
  bead.tether.contour_um = settings_.contour_um + (bead.open ? settings_.hairpin_um : 0);
}

// A change of the contour is quicker than a frame, and takes the bead along.
void Instrument::twist(Bead& bead) const {
  if (bead.broken) return;
  const double before_um = bead.state.free_um;
  bead.state = bead.tether.under(force_pn(), turns_);
  bead.um[2] *= bead.state.free_um / before_um;
}

double Instrument::swivel(Bead& bead, double duration_s) {
  if (settings_.turns_range == 0) return 0;
  const double stiffness = settings_.trap_pn_um_per_rad;
  const double drag = 8e-3 * std::numbers::pi * settings_.viscosity_mpa_s * std::pow(radius_um_, 3);
  const double relaxed = -std::expm1(-stiffness * duration_s / drag);
  const double before_rad = bead.lag_rad;
  bead.lag_rad +=
      (bead.state.torque_pn_um / stiffness - before_rad) * relaxed +
      std::sqrt(kt_pn_um_ / stiffness * relaxed * (2 - relaxed)) * boost::normal_distribution<>()(random_);
  return kTurnRad * turns_ - std::midpoint(before_rad, bead.lag_rad);
}

void Instrument::advance() {
  time_s_ += period_s_;
  move_actuators();
  for (Bead& bead : beads_) {
    if ((bead.stuck && !bead.broken) || bead.um[2] > bead.tether.contour_um + 2 * kGoneUm) continue;
    hop_or_break(bead);
    twist(bead);
    const double height_um = bead.broken ? bead.um[2] + 1e-3 : rest_length_um(bead);
    diffuse(bead, height_um, period_s_ - exposure_s_);
    for (Offset& seen : bead.seen_um) seen = diffuse(bead, height_um, exposure_s_ / kInstants);
    swivel(bead, period_s_ - exposure_s_);
    for (double& seen : bead.seen_rad) seen = swivel(bead, exposure_s_ / kInstants);
  }
}

Instrument::Offset Instrument::mean_um(std::size_t bead) const {
  Offset mean{};
  for (const Offset& seen : beads_[bead].seen_um) {
    for (int axis = 0; axis < 3; ++axis) mean[axis] += seen[axis] / kInstants;
  }
  return mean;
}

double Instrument::mean_rad(std::size_t bead) const {
  return std::reduce(beads_[bead].seen_rad.begin(), beads_[bead].seen_rad.end()) / kInstants;
}

// Half a contour above the surface is in the middle of the optics' range.
std::vector<std::vector<Place>> Instrument::paths(const Scene& scene) const {
  const Settings& optics = scene.settings();
  const double surface_um =
      std::midpoint(optics.z_min_um, optics.z_max_um) - settings_.contour_um / 2 + defocus_um();
  std::vector<std::vector<Place>> paths;
  for (std::size_t i = 0; i < beads_.size(); ++i) {
    std::vector<Place>& path = paths.emplace_back();
    if (beads_[i].um[2] > beads_[i].tether.contour_um + kGoneUm) continue;
    for (const auto& [x, y, z] : beads_[i].seen_um) {
      path.push_back({scene.anchors()[i].x_px +
                          (x + settings_.shift_x_um + settings_.drift_x_um_per_s * time_s_) / optics.pixel_um,
                      scene.anchors()[i].y_px + (y + settings_.shift_y_um) / optics.pixel_um, surface_um + z,
                      beads_[i].seen_rad[path.size()]});
    }
  }
  return paths;
}

}  // namespace beadloop::sim
