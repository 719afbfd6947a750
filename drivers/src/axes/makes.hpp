#pragma once

#include "axes/line_link.hpp"
#include "drivers/axes.hpp"

namespace beadloop {

std::unique_ptr<AxisDevice> open_gcs_axis(std::shared_ptr<LineLink> link, const AxisDeviceSettings& settings);
std::unique_ptr<AxisDevice> open_zaber_axis(std::shared_ptr<LineLink> link,
                                            const AxisDeviceSettings& settings);
std::unique_ptr<AxisDevice> open_udp_axis(std::shared_ptr<LineLink> link, const AxisDeviceSettings& settings);

/// What Zaber's protocol adds to a message, whose first character it leaves out.
inline std::string with_checksum(const std::string& message) {
  unsigned sum = 0;
  for (const char letter : message.substr(1)) sum += static_cast<unsigned char>(letter);
  return fmt::format("{}:{:02X}", message, (0U - sum) & 0xFFU);
}

}  // namespace beadloop
