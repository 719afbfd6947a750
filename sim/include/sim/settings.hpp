#pragma once

#include <vector>

#include "core/regions.hpp"
#include "core/ring_table.hpp"

namespace beadloop::sim {

/// Everything about a simulated experiment. declare() explains each member.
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

  double lopsided = 0;
  double astigmatism = 0;
  double lean_px_per_um = 0;
  double neighbour_px = 0;
  double neighbour_wander_px = 1;
  double blur_px = 0;
  double flicker = 0;
  double dust = 0;
  double blotches = 0;
  double debris = 0;
  double gain_noise = 0;
  double dark_pattern_e = 0;
  double hot_pixels = 0;
  double dead_pixels = 0;
  int timestamp_px = 0;

  double irregular = 0;
  double neighbour_share = 0;
  double lost_share = 0;
  int repeat_beads = 0;

  double marker_um = 0;
  double attachment_um = 0;
  double turns_per_frame = 0;
  double wander_rad = 0;

  /// If there are any, beads take them in turn in place of the optics. Their planes are spread evenly from
  /// z_min_um to z_max_um.
  std::vector<RingTable> measured;

  static void declare(auto& s, auto&& visit) {
    visit({"beads", 1, kMaxBeads, "Number of beads, on a grid 1.5 regions apart"}, s.beads);
    visit(kRoiSetting.meaning_here("Region size in px that the scene is laid out for"), s.roi);
    visit({"seed", 0, 2'147'483'647, "The same seed gives the same pixels"}, s.seed);
    visit({"pixel_um", 0.01, 1.0, "Pixel size in the sample"}, s.pixel_um);
    visit({"bead_radius_um", 0.1, 5.0, "Bead radius"}, s.bead_radius_um);
    visit({"bead_index", 1.34, 3.0, "Refractive index of a bead; the medium is water"}, s.bead_index);
    visit({"bead_absorption", 0.0, 1.0, "Imaginary part of the bead's refractive index"}, s.bead_absorption);
    visit({"wavelength_um", 0.3, 1.2, "Wavelength of the light"}, s.wavelength_um);
    visit({"aperture", 0.2, 1.3, "Numerical aperture"}, s.aperture);
    visit({"bits", 8, 16, "Bits a pixel"}, s.bits);
    visit({"background", 0.001, 1.0, "Light level, as a fraction of full scale"}, s.background);
    visit({"full_well_e", 10.0, 1e7, "Electrons at full scale"}, s.full_well_e);
    visit({"read_noise_e", 0.0, 1e4, "Read noise in electrons"}, s.read_noise_e);
    visit({"z_min_um", -30.0, 30.0, "Lowest defocus of the stack"}, s.z_min_um);
    visit({"z_max_um", -30.0, 30.0, "Highest defocus of the stack"}, s.z_max_um);
    visit({"z_step_um", 0.005, 5.0, "Step between the stack's planes"}, s.z_step_um);
    visit({"frames_per_plane", 1, 1000, "Frames at each plane of the stack"}, s.frames_per_plane);
    visit({"wander_px", 0.0, 64.0, "Standard deviation of the Brownian motion in x and y"}, s.wander_px);
    visit({"wander_z_um", 0.0, 30.0, "Standard deviation of the Brownian motion in z"}, s.wander_z_um);
    visit({"memory", 0.0, 1.0, "Correlation of the Brownian motion from one frame to the next"}, s.memory);
    visit({"lopsided", 0.0, 0.5, "Share by which the rings are stronger on one side"}, s.lopsided);
    visit({"astigmatism", 0.0, 0.1, "Share by which the rings are narrower in x and wider in y"},
          s.astigmatism);
    visit({"lean_px_per_um", -5.0, 5.0, "How fast the rings' centre moves along x with z"}, s.lean_px_per_um);
    visit(
        {"neighbour_px", 0.0, 512.0,
         "Distance of an unlisted neighbour from each bead, or 0 for none. It goes down as its bead goes up"},
        s.neighbour_px);
    visit({"neighbour_wander_px", 0.0, 64.0, "Standard deviation of that neighbour's motion"},
          s.neighbour_wander_px);
    visit({"blur_px", 0.0, 16.0, "How far a bead moves during an exposure, in a random direction"},
          s.blur_px);
    visit({"flicker", 0.0, 0.3, "Standard deviation of the light from frame to frame, as a share"},
          s.flicker);
    visit({"dust", 0.0, 100.0,
           "How many fixed shadows there are in the area of a region. They are 1.5 to 5 px in radius and up "
           "to 30% deep"},
          s.dust);
    visit(
        {"blotches", 0.0, 0.2, "Standard deviation of fixed waves 12 to 60 px long, as a share of the light"},
        s.blotches);
    visit({"debris", 0.0, 100.0,
           "How many drifting specks there are in the area of a region. They are up to 90% deep, and move by "
           "up to 1.5 px a frame"},
          s.debris);
    visit({"gain_noise", 0.0, 0.2, "Standard deviation of the pixels' sensitivity, as a share"},
          s.gain_noise);
    visit({"dark_pattern_e", 0.0, 1e6, "Each pixel has a fixed offset of up to this many electrons"},
          s.dark_pattern_e);
    visit({"hot_pixels", 0.0, 0.1, "Share of pixels that are stuck at full scale"}, s.hot_pixels);
    visit({"dead_pixels", 0.0, 0.1, "Share of pixels that are stuck at 0"}, s.dead_pixels);
    visit({"timestamp_px", 0, 4096, "Pixels at the start of each frame that hold other data"},
          s.timestamp_px);
    visit({"irregular", 0.0, 2.0, "How far each bead is from round; 1 is like a real one"}, s.irregular);
    visit({"neighbour_share", 0.0, 1.0, "Share of beads with an unlisted one beside them"},
          s.neighbour_share);
    visit({"lost_share", 0.0, 1.0, "Share of beads that are in the stack but not in the movie"},
          s.lost_share);
    visit({"repeat_beads", 0, 16, "The field repeats after this many beads in x and y, or 0 for never"},
          s.repeat_beads);
    visit({"marker_um", 0.0, 5.0, "Radius of a lump or marker on the side of each bead, or 0"}, s.marker_um);
    visit({"attachment_um", 0.0, 5.0, "How far a bead's centre is from the axis about which it turns"},
          s.attachment_um);
    visit({"turns_per_frame", -0.5, 0.5, "How fast the beads turn in the movie"}, s.turns_per_frame);
    visit({"wander_rad", 0.0, 10.0, "Standard deviation of the Brownian motion of the angle"}, s.wander_rad);
  }
};

/// Whether beads look different in different places on the sensor.
inline bool has_fixed_pattern(const Settings& s) {
  return s.dust > 0 || s.blotches > 0 || s.gain_noise > 0 || s.dark_pattern_e > 0;
}

/// Whether beads turn in the movie.
inline bool turns(const Settings& s) {
  return s.turns_per_frame != 0 || s.wander_rad > 0;
}

/// These settings with the beads and the sensor of a real experiment: no bead is round, the light is uneven,
/// some beads have a neighbour and some are lost. The field repeats, so that few need calibrating.
Settings real_looking(Settings settings);

/// Throws InputError, naming the setting, if one is out of range.
void check(const Settings& settings);

}  // namespace beadloop::sim
