#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "drivers/axis_servers.hpp"

namespace beadloop {

LineAnswerer udp_device(std::vector<ServedAxis> axes) {
  return [axes = std::move(axes)](const std::string& line) {
    std::istringstream words(line);
    std::string tag;
    std::string verb;
    std::string name;
    words >> tag >> verb >> name;
    const auto axis = std::ranges::find(axes, name, &ServedAxis::name);
    if (axis == axes.end()) return tag + " error there is no such axis\n";
    if (double target = 0; verb == "move") {
      if (!(words >> target) || target < axis->min || target > axis->max)
        return tag + " error the position is beyond its own limits\n";
      axis->device->move_to(target);
    }
    if (verb == "stop") axis->device->stop();
    if (verb == "home") axis->device->home();
    const AxisReading reading = axis->device->read();
    return fmt::format("{} {:.6f} {:d}\n", tag, reading.position, reading.moving);
  };
}

}  // namespace beadloop
