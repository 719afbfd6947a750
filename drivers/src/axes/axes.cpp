#include "axes/makes.hpp"

namespace beadloop {

std::unique_ptr<AxisDevice> AxisDrivers::open(const AxisDeviceSettings& settings) {
  const std::map<std::string, decltype(&open_gcs_axis)> drivers{
      {"gcs", open_gcs_axis}, {"zaber", open_zaber_axis}, {"udp", open_udp_axis}};
  const auto driver = drivers.find(settings.driver);
  if (driver == drivers.end())
    throw InputError("'driver' must be gcs, zaber, udp or instrument, not '{}'", settings.driver);
  if (settings.address.empty()) throw InputError("'address' is needed");
  const auto kind = settings.driver == "udp" ? LineLink::Kind::datagrams : LineLink::Kind::stream;
  std::shared_ptr<LineLink>& link = links_[settings.driver + ' ' + settings.address];
  if (!link) link = std::make_shared<LineLink>(kind, settings.address, settings.baud);
  return driver->second(link, settings);
}

}  // namespace beadloop
