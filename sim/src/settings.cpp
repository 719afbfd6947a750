#include "sim/settings.hpp"

#include "core/error.hpp"

namespace beadloop::sim {

Settings real_looking(Settings settings) {
  // 16 beads differ enough to be a fair sample, and are calibrated in seconds.
  settings.repeat_beads = 4;
  settings.neighbour_share = settings.lost_share = 1.0 / (settings.repeat_beads * settings.repeat_beads);
  settings.irregular = 1;
  // Typical of a camera behind a microscope, with no flat-field correction.
  settings.blotches = 0.015;
  settings.gain_noise = 0.005;
  // A short stack, whose noise a calibration has to cope with.
  settings.frames_per_plane = 5;
  return settings;
}

void check(const Settings& settings) {
  check_numbers(settings);
  if (settings.z_max_um - settings.z_min_um < 3 * settings.z_step_um) {
    throw InputError("the simulator's z_max_um must be at least three steps above z_min_um");
  }
}

}  // namespace beadloop::sim
