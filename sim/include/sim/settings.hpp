#pragma once

#include <vector>

#include "core/ring_table.hpp"

namespace beadloop::sim {

/// Everything about a simulated experiment. for_each_setting() explains each member.
struct Settings {
  int beads = 4;
  int roi = 64;
  int seed = 1;

  double pixel_um = 0.16;
  double bead_radius_um = 1.4;
  double bead_index = 1.58;
  double bead_absorption = 0.03;
  double wavelength_um = 0.66;
  double aperture = 1.0;

  int bits = 8;
  double background = 0.42;
  double full_well_e = 7500;
  double read_noise_e = 6;

  double z_min_um = 3;
  double z_max_um = 7;
  double z_step_um = 0.1;
  int frames_per_plane = 10;

  double wander_px = 1.5;
  double wander_z_um = 0.02;
  double memory = 0.9;

  /// If there are any, beads take them in turn in place of the optics. Their planes are spread evenly from
  /// z_min_um to z_max_um.
  std::vector<RingTable> measured;
};

/// Calls visit(name, member, lowest, highest, meaning) for each setting. Flags, configuration keys and
/// range checks all come from this list.
template <class AnySettings, class Visit>
void for_each_setting(AnySettings& s, Visit&& visit) {
  visit("beads", s.beads, 1, 10'000, "Number of beads, on a grid 1.5 regions apart");
  visit("roi", s.roi, 16, 256, "Region size in px that the scene is laid out for");
  visit("seed", s.seed, 0, 2'147'483'647, "The same seed gives the same pixels");
  visit("pixel_um", s.pixel_um, 0.01, 1.0, "Pixel size in the sample");
  visit("bead_radius_um", s.bead_radius_um, 0.1, 5.0, "Bead radius");
  visit("bead_index", s.bead_index, 1.34, 3.0, "Refractive index of a bead; the medium is water");
  visit("bead_absorption", s.bead_absorption, 0.0, 1.0, "Imaginary part of that index");
  visit("wavelength_um", s.wavelength_um, 0.3, 1.2, "Wavelength of the light");
  visit("aperture", s.aperture, 0.2, 1.3, "Numerical aperture");
  visit("bits", s.bits, 8, 16, "Bits a pixel");
  visit("background", s.background, 0.001, 1.0, "Light level, as a fraction of full scale");
  visit("full_well_e", s.full_well_e, 10.0, 1e7, "Electrons at full scale");
  visit("read_noise_e", s.read_noise_e, 0.0, 1e4, "Read noise in electrons");
  visit("z_min_um", s.z_min_um, -30.0, 30.0, "Lowest defocus of the stack");
  visit("z_max_um", s.z_max_um, -30.0, 30.0, "Highest defocus of the stack");
  visit("z_step_um", s.z_step_um, 0.005, 5.0, "Step between the stack's planes");
  visit("frames_per_plane", s.frames_per_plane, 1, 1000, "Frames at each plane of the stack");
  visit("wander_px", s.wander_px, 0.0, 64.0, "Standard deviation of the Brownian motion in x and y");
  visit("wander_z_um", s.wander_z_um, 0.0, 30.0, "Standard deviation of the Brownian motion in z");
  visit("memory", s.memory, 0.0, 1.0, "Correlation of that motion from one frame to the next");
}

/// Throws InputError, naming the setting, if one is out of range.
void check(const Settings& settings);

}  // namespace beadloop::sim
