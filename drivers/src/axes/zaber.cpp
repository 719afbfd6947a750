// Zaber's ASCII protocol, with message ids and checksums.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "axes/makes.hpp"

namespace beadloop {
namespace {

struct ZaberReply {
  int device = -1;
  int axis = -1;
  int id = -1;
  std::string verdict;
  std::string state;
  std::string flag;
  std::string data;
};

/// Nothing for an alert, an information line, or a reply to another program.
std::optional<ZaberReply> zaber_reply(std::string line) {
  if (!line.starts_with('@')) return std::nullopt;
  if (const std::size_t colon = line.rfind(':'); colon != std::string::npos) {
    if (with_checksum(line.substr(0, colon)) != line) throw std::runtime_error("an answer was garbled");
    line.resize(colon);
  }
  ZaberReply reply;
  std::istringstream words(line.substr(1));
  words >> reply.device >> reply.axis >> reply.id >> reply.verdict >> reply.state >> reply.flag;
  std::getline(words >> std::ws, reply.data);
  return words ? std::optional(reply) : std::nullopt;
}

std::string zaber_cause(const ZaberReply& reply) {
  static const std::map<std::string, const char*> causes{
      {"WR", "it has not been homed"},     {"FS", "it has stalled"},
      {"FD", "its driver is off"},         {"FO", "its driver is off"},
      {"FE", "it has met a limit switch"}, {"BADDATA", "the position is beyond its own limits"},
      {"BADAXIS", "it has no such axis"},  {"PARKED", "it is parked"}};
  const std::string& word = reply.verdict == "OK" || reply.flag == "WR" ? reply.flag : reply.data;
  const auto cause = causes.find(word);
  return fmt::format("the device says {}{}", word,
                     cause == causes.end() ? "" : std::string(": ") + cause->second);
}

class ZaberAxis final : public AxisDevice {
 public:
  ZaberAxis(std::shared_ptr<LineLink> link, const AxisDeviceSettings& settings)
      : link_(std::move(link)),
        scale_(settings.scale.value_or(0)),
        min_steps_(std::ceil(settings.min.value_or(0) * scale_ - kRounding)),
        max_steps_(std::floor(settings.max.value_or(0) * scale_ + kRounding)) {
    if (!settings.scale) throw InputError("'scale' is needed: the microsteps in one of the axis's units");
    if (min_steps_ >= max_steps_) throw InputError("'min' and 'max' are less than a microstep apart");
    std::istringstream words(settings.channel.empty() ? "1 1" : settings.channel + " 1");
    // Either 0 would address all.
    if (!(words >> device_ >> axis_) || device_ < 1 || axis_ < 1)
      throw InputError(
          R"('channel' must be the device's number, and perhaps its axis's, such as "2" or "1 2")");
  }

  AxisReading read() override {
    ZaberReply reply = ask("get pos");
    // A reply shows only the gravest flag, so another warning may hide that of a missing reference.
    if (reply.flag.starts_with('W') && reply.flag != "WR" && reply.flag != "WH" &&
        ask("warnings").data.find("WR") != std::string::npos)
      reply.flag = "WR";
    // A fault's flag starts with F. Without a reference the position is arbitrary, and no limit would hold.
    const bool moving = reply.state == "BUSY";
    if (reply.flag.starts_with('F') || (reply.flag == "WR" && !moving))
      throw DeviceRefusal(zaber_cause(reply));
    return {number_in(reply.data) / scale_, moving};
  }

  void move_to(double position) override {
    ask(fmt::format("move abs {}", std::llround(std::clamp(position * scale_, min_steps_, max_steps_))));
  }
  void stop() override { ask("stop"); }
  void home() override {
    ask("warnings clear");
    ask("home");
  }

 private:
  /// In microsteps. A limit times the scale may miss a whole number by this much.
  static constexpr double kRounding = 1e-6;

  ZaberReply ask(const std::string& command) {
    std::optional<ZaberReply> reply;
    link_->converse([&] {
      const int id = link_->next_tag();
      link_->write(with_checksum(fmt::format("/{} {} {:02} {}", device_, axis_, id, command)) + '\n');
      while (!reply || reply->device != device_ || reply->id != id) reply = zaber_reply(link_->read_line());
      if (reply->verdict != "OK") throw DeviceRefusal(zaber_cause(*reply));
    });
    return reply.value_or(ZaberReply());
  }

  std::shared_ptr<LineLink> link_;
  double scale_;
  double min_steps_;
  double max_steps_;
  int device_ = 0;
  int axis_ = 0;
};

}  // namespace

std::unique_ptr<AxisDevice> open_zaber_axis(std::shared_ptr<LineLink> link,
                                            const AxisDeviceSettings& settings) {
  return std::make_unique<ZaberAxis>(std::move(link), settings);
}

}  // namespace beadloop
