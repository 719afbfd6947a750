#pragma once

#include <array>
#include <random>
#include <string>
#include <vector>

#include "core/camera.hpp"
#include "sim/scene.hpp"

namespace beadloop::sim {

/// for_each_instrument_setting() explains each member.
struct InstrumentSettings {
  int stuck = 1;
  int hairpins = 0;
  double temperature_k = 297;
  double viscosity_mpa_s = 0.93;
  double contour_um = 2;
  double persistence_um = 0.05;
  double hairpin_um = 0.02;
  double hairpin_pn = 14;
  double hairpin_per_s = 5;
  double breaks_per_s = 0;
  double drift_x_um_per_s = 0;
  double drift_z_um_per_s = 0;
  double force_pn = 50;
  double decay_mm = 1.5;
  double magnet_mm = 3;
  double magnet_range_mm = 15;
  double magnet_lag_s = 0.05;
  double magnet_mm_per_s = 10;
  double piezo_range_um = 10;
  double piezo_lag_s = 0.005;
};

/// As for_each_setting().
template <class AnySettings, class Visit>
void for_each_instrument_setting(AnySettings& s, Visit&& visit) {
  visit("stuck", s.stuck, 0, 10'000, "How many of the first beads are stuck to the surface");
  visit("hairpins", s.hairpins, 0, 10'000, "How many of the last beads have a hairpin in their tether");
  visit("temperature_k", s.temperature_k, 250.0, 400.0, "Temperature");
  visit("viscosity_mpa_s", s.viscosity_mpa_s, 0.1, 1000.0, "Viscosity of the buffer");
  visit("contour_um", s.contour_um, 0.2, 50.0, "Contour length of a tether");
  visit("persistence_um", s.persistence_um, 0.001, 1.0, "Its persistence length");
  visit("hairpin_um", s.hairpin_um, 0.0, 1.0, "What an open hairpin adds to the contour");
  visit("hairpin_pn", s.hairpin_pn, 0.1, 100.0, "The force at which it is open half the time");
  visit("hairpin_per_s", s.hairpin_per_s, 0.0, 1e4, "How often it opens or closes at that force");
  visit("breaks_per_s", s.breaks_per_s, 0.0, 100.0,
        "How often a tether breaks at no force; e times more for each 10 pN");
  visit("drift_x_um_per_s", s.drift_x_um_per_s, -10.0, 10.0, "Drift of the sample along x");
  visit("drift_z_um_per_s", s.drift_z_um_per_s, -10.0, 10.0, "Drift of the focus");
  visit("force_pn", s.force_pn, 0.001, 200.0, "The force with the magnet at 0");
  visit("decay_mm", s.decay_mm, 0.01, 100.0, "The magnet's distance over which the force falls by e");
  visit("magnet_mm", s.magnet_mm, 0.0, 100.0, "Where the magnet starts");
  visit("magnet_range_mm", s.magnet_range_mm, 0.0, 100.0, "Its greatest distance");
  visit("magnet_lag_s", s.magnet_lag_s, 0.0, 10.0, "Its time constant");
  visit("magnet_mm_per_s", s.magnet_mm_per_s, 0.001, 1e6, "Its greatest speed");
  visit("piezo_range_um", s.piezo_range_um, 0.0, 1000.0, "How far the piezo goes either way");
  visit("piezo_lag_s", s.piezo_lag_s, 0.0, 10.0, "Its time constant");
}

/// Magnetic tweezers: tethered beads under a magnet, on a focus stage. The same seed and the same commands at
/// the same frames give the same motion. Not thread-safe.
class Instrument {
 public:
  /// A bead's place against its anchor, with z its tether's extension.
  using Offset = std::array<double, 3>;

  /// The optics give the number of beads, their radius and the seed. The exposure ends with its frame.
  Instrument(const InstrumentSettings& settings, const Settings& optics, double period_s, double exposure_s);

  /// `magnet_mm`, `piezo_um`, or `break` for a bead. False if there is no such actuator or bead.
  bool command(const std::string& name, double value);

  /// Goes through the next frame.
  void advance();

  /// Each bead's mean over this frame's exposure.
  [[nodiscard]] Offset mean_um(std::size_t bead) const;
  /// What the microscope sees of each bead that is in view, at some even instants of the exposure.
  [[nodiscard]] std::vector<std::vector<Place>> paths(const Scene& scene) const;

  /// The magnet and the piezo, at where they are going.
  [[nodiscard]] std::vector<Knob> knobs() const {
    return {{"magnet_mm", magnet_goal_mm_, 0, settings_.magnet_range_mm},
            {"piezo_um", piezo_goal_um_, -settings_.piezo_range_um, settings_.piezo_range_um}};
  }

  [[nodiscard]] double force_pn() const;
  /// How far the drift and the piezo together have moved the surface along z.
  [[nodiscard]] double defocus_um() const { return settings_.drift_z_um_per_s * time_s_ + piezo_um_; }
  [[nodiscard]] bool is_open(std::size_t bead) const { return beads_[bead].open; }

 private:
  static constexpr int kInstants = 8;

  struct Bead {
    Offset um{};
    bool stuck = false;
    bool hairpin = false;
    bool open = false;
    bool broken = false;
    /// Its mean over each part of the exposure.
    std::array<Offset, kInstants> seen_um{};
  };

  [[nodiscard]] double contour_um(const Bead& bead) const;
  [[nodiscard]] double rest_length_um(const Bead& bead) const;
  void move_actuators();
  /// Returns its mean place meanwhile.
  Offset diffuse(Bead& bead, double height_um, double duration_s);
  void hop_or_break(Bead& bead);

  InstrumentSettings settings_;
  double radius_um_;
  double kt_pn_um_;
  double period_s_;
  double exposure_s_;
  std::mt19937_64 random_;
  std::vector<Bead> beads_;
  double time_s_ = 0;
  double magnet_mm_;
  double magnet_goal_mm_;
  double piezo_um_ = 0;
  double piezo_goal_um_ = 0;
};

}  // namespace beadloop::sim
