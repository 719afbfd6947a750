// The plain text protocol of docs/axes.md.
#include <sstream>

#include "axes/makes.hpp"

namespace beadloop {
namespace {

class UdpAxis final : public AxisDevice {
 public:
  UdpAxis(std::shared_ptr<LineLink> link, const AxisDeviceSettings& settings)
      : link_(std::move(link)), name_(settings.channel), scale_(settings.scale.value_or(1)) {}

  AxisReading read() override { return ask("get " + name_); }
  void move_to(double position) override { ask(fmt::format("move {} {:.9f}", name_, position * scale_)); }
  void stop() override { ask("stop " + name_); }
  void home() override { ask("home " + name_); }

 private:
  AxisReading ask(const std::string& request) {
    AxisReading reading;
    link_->converse([&] {
      const std::string tag = std::to_string(link_->next_tag());
      link_->write(fmt::format("{} {}\n", tag, request));
      std::istringstream words;
      for (std::string answered; answered != tag; words >> answered)
        words = std::istringstream(link_->read_line());
      std::string first;
      std::string rest;
      std::getline(words >> first >> std::ws, rest);
      if (first == "error") throw DeviceRefusal("the device says: " + rest);
      reading = {number_in(first) / scale_, number_in(rest.substr(0, rest.find(' '))) != 0};
    });
    return reading;
  }

  std::shared_ptr<LineLink> link_;
  std::string name_;
  double scale_;
};

}  // namespace

std::unique_ptr<AxisDevice> open_udp_axis(std::shared_ptr<LineLink> link,
                                          const AxisDeviceSettings& settings) {
  if (settings.channel.empty() || settings.channel.find_first_of(" \t\r\n") != std::string::npos)
    throw InputError("'channel' must be one word");
  return std::make_unique<UdpAxis>(std::move(link), settings);
}

}  // namespace beadloop
