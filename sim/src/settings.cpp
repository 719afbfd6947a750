#include "sim/settings.hpp"

#include "core/error.hpp"

namespace beadloop::sim {

void check(const Settings& settings) {
  for_each_setting(settings, [](const char* name, auto value, auto lowest, auto highest, const char*) {
    const bool inside = value >= lowest && value <= highest;
    if (!inside)
      throw InputError("the simulator's {} must be {} to {}, not {}", name, lowest, highest, value);
  });
  if (settings.z_max_um - settings.z_min_um < 3 * settings.z_step_um) {
    throw InputError("the simulator's z_max_um must be at least three steps above z_min_um");
  }
}

}  // namespace beadloop::sim
