#pragma once

#include <array>
#include <random>
#include <string>
#include <vector>

#include "core/camera.hpp"
#include "sim/scene.hpp"
#include "sim/tether.hpp"

namespace beadloop::sim {

/// declare() explains each member.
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
  double shift_x_um = 0;
  double shift_y_um = 0;
  double shift_z_um = 0;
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
  double turns_range = 0;
  double turns_per_s = 10;
  int nicked = 0;
  int doubled = 0;
  double trap_pn_um_per_rad = 10;

  static void declare(auto& s, auto&& visit) {
    visit({"stuck", 0, 10'000, "How many of the first beads are stuck to the surface"}, s.stuck);
    visit({"hairpins", 0, 10'000, "How many of the last beads have a hairpin in their tether"}, s.hairpins);
    visit({"temperature_k", 250.0, 400.0, "Temperature"}, s.temperature_k);
    visit({"viscosity_mpa_s", 0.1, 1000.0, "Viscosity of the buffer"}, s.viscosity_mpa_s);
    visit({"contour_um", 0.2, 50.0, "Contour length of a tether"}, s.contour_um);
    visit({"persistence_um", 0.001, 1.0, "Persistence length of a tether"}, s.persistence_um);
    visit({"hairpin_um", 0.0, 1.0, "What an open hairpin adds to the contour"}, s.hairpin_um);
    visit({"hairpin_pn", 0.1, 100.0, "The force at which a hairpin is open half the time"}, s.hairpin_pn);
    visit({"hairpin_per_s", 0.0, 1e4, "How often a hairpin opens or closes at that force"}, s.hairpin_per_s);
    visit({"breaks_per_s", 0.0, 100.0, "How often a tether breaks at no force; e times more for each 10 pN"},
          s.breaks_per_s);
    visit({"shift_x_um", -1000, 1000, "How far the sample has moved along x before the start"}, s.shift_x_um);
    visit({"shift_y_um", -1000, 1000, "How far the sample has moved along y before the start"}, s.shift_y_um);
    visit({"shift_z_um", -1000, 1000, "How far the focus has moved before the start"}, s.shift_z_um);
    visit({"drift_x_um_per_s", -10.0, 10.0, "Drift of the sample along x"}, s.drift_x_um_per_s);
    visit({"drift_z_um_per_s", -10.0, 10.0, "Drift of the focus"}, s.drift_z_um_per_s);
    visit({"force_pn", 0.001, 200.0,
           "The force with the magnet at 0. At a distance d it is force_pn * exp(-d / decay_mm)"},
          s.force_pn);
    visit({"decay_mm", 0.01, 100.0, "The magnet's distance over which the force falls by e"}, s.decay_mm);
    visit({"magnet_mm", 0.0, 100.0, "Where the magnet starts"}, s.magnet_mm);
    visit({"magnet_range_mm", 0.0, 100.0, "The magnet's greatest distance"}, s.magnet_range_mm);
    visit({"magnet_lag_s", 0.0, 10.0, "The magnet's time constant"}, s.magnet_lag_s);
    visit({"magnet_mm_per_s", 0.001, 1e6, "The magnet's top speed"}, s.magnet_mm_per_s);
    visit({"piezo_range_um", 0.0, 1000.0, "How far the piezo goes either way"}, s.piezo_range_um);
    visit({"piezo_lag_s", 0.0, 10.0, "The piezo's time constant"}, s.piezo_lag_s);
    visit({"turns_range", 0.0, 1e6, "How far the magnet turns either way; with 0 it has no such axis"},
          s.turns_range);
    visit({"turns_per_s", 0.001, 1e6, "How fast the magnet turns"}, s.turns_per_s);
    visit({"nicked", 0, 10'000, "How many tethers, after the stuck beads, are nicked"}, s.nicked);
    visit({"doubled", 0, 10'000, "How many tethers, after the nicked ones, are two molecules"}, s.doubled);
    visit({"trap_pn_um_per_rad", 0.001, 1e4, "How stiffly the field holds a bead's angle"},
          s.trap_pn_um_per_rad);
  }
};

/// Magnetic tweezers: tethered beads under a magnet, on a focus stage. The same seed and the same commands at
/// the same frames give the same motion. Not thread-safe.
class Instrument {
 public:
  /// A bead's place against its anchor, with z its tether's extension.
  using Offset = std::array<double, 3>;

  /// The optics give the number of beads, their radius and the seed. The exposure ends with its frame.
  Instrument(const InstrumentSettings& settings, const Settings& optics, double period_s, double exposure_s);

  /// `magnet_mm`, `piezo_um`, `turns`, or `break` for a bead. False if there is no such actuator or bead.
  bool command(const std::string& name, double value);

  /// Goes through the next frame.
  void advance();

  /// Each bead's mean over this frame's exposure.
  [[nodiscard]] Offset mean_um(std::size_t bead) const;
  [[nodiscard]] double mean_rad(std::size_t bead) const;
  /// What the microscope sees of each bead that is in view, at some even instants of the exposure.
  [[nodiscard]] std::vector<std::vector<Place>> paths(const Scene& scene) const;

  /// The turns if it has them, the magnet and the piezo, at where they are going.
  [[nodiscard]] std::vector<Knob> knobs() const;

  /// Where one of those is now.
  [[nodiscard]] double position(const std::string& name) const {
    if (name == "turns") return turns_;
    return name == "magnet_mm" ? magnet_mm_ : piezo_um_;
  }

  [[nodiscard]] double force_pn() const;
  /// How far the drift and the piezo together have moved the surface along z.
  [[nodiscard]] double defocus_um() const {
    return settings_.shift_z_um + settings_.drift_z_um_per_s * time_s_ + piezo_um_;
  }
  [[nodiscard]] bool is_open(std::size_t bead) const { return beads_[bead].open; }
  /// The extension about which a bead now moves, and the torque in its tether.
  [[nodiscard]] double rest_length_um(std::size_t bead) const { return rest_length_um(beads_[bead]); }
  [[nodiscard]] double torque_pn_um(std::size_t bead) const { return beads_[bead].state.torque_pn_um; }

 private:
  static constexpr int kInstants = 8;

  struct Bead {
    Offset um{};
    Tether tether;
    Tether::State state{};
    /// From the magnet's.
    double lag_rad = 0;
    bool stuck = false;
    bool hairpin = false;
    bool open = false;
    bool broken = false;
    /// Its mean over each part of the exposure.
    std::array<Offset, kInstants> seen_um{};
    std::array<double, kInstants> seen_rad{};
  };

  [[nodiscard]] double rest_length_um(const Bead& bead) const;
  void move_actuators();
  /// Returns its mean place meanwhile.
  Offset diffuse(Bead& bead, double height_um, double duration_s);
  void hop_or_break(Bead& bead);
  /// Brings its tether up to the present force and turns.
  void twist(Bead& bead) const;
  /// Returns its mean angle meanwhile.
  double swivel(Bead& bead, double duration_s);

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
  double turns_ = 0;
  double turns_goal_ = 0;
};

}  // namespace beadloop::sim
