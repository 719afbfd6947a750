#include <cmath>
#include <sstream>

#include "axes/makes.hpp"
#include "drivers/axis_servers.hpp"

namespace beadloop {
namespace {

/// The data of its reply. Throws DeviceRefusal with the reason for a rejection.
std::string obey_zaber(const ServedAxis& axis, const std::string& command) {
  const auto steps = [](double position) {
    return std::to_string(std::llround(position * kServedStepsPerUnit));
  };
  const double position = axis.device->read().position;
  const std::map<std::string, std::string> answers{{"", "0"},
                                                   {"warnings", "00"},
                                                   {"warnings clear", "00"},
                                                   {"get pos", steps(position)},
                                                   {"get limit.min", steps(axis.min)},
                                                   {"get limit.max", steps(axis.max)},
                                                   {"get system.axiscount", "1"}};
  if (answers.contains(command)) return answers.at(command);
  if (command == "stop" || command == "estop") return axis.device->stop(), "0";
  if (command == "home") return axis.device->home(), "0";
  const bool is_relative = command.starts_with("move rel ");
  if (!is_relative && !command.starts_with("move abs ")) throw DeviceRefusal("BADCOMMAND");
  std::istringstream words(command.substr(command.rfind(' ')));
  std::int64_t given = 0;
  const bool is_whole = words >> given && words.eof();
  const double target = (is_relative ? position : 0) + static_cast<double>(given) / kServedStepsPerUnit;
  if (!is_whole || target < axis.min || target > axis.max) throw DeviceRefusal("BADDATA");
  return axis.device->move_to(target), "0";
}

std::string answer_zaber(const std::vector<ServedAxis>& axes, const std::string& line) {
  const std::string message = line.substr(0, line.find(':'));
  const bool has_checksum = message != line;
  if (!line.starts_with('/') || (has_checksum && with_checksum(message) != line)) return "";
  // The device, the axis and the message's id, of which any last ones may be missing.
  std::vector<int> numbers;
  std::istringstream words(message.substr(1));
  for (int number = 0; numbers.size() < 3 && words >> number;) numbers.push_back(number);
  const std::string id = numbers.size() == 3 ? fmt::format("{:02} ", numbers[2]) : "";
  numbers.resize(2);
  std::string command;
  words.clear();
  std::getline(words >> std::ws, command);
  std::string replies;
  for (int device = 1; device <= std::ssize(axes); ++device) {
    if (numbers[0] != 0 && numbers[0] != device) continue;
    const char* verdict = "OK";
    std::string data;
    try {
      data = numbers[1] > 1 ? throw DeviceRefusal("BADAXIS") : obey_zaber(axes[device - 1], command);
    } catch (const DeviceRefusal& refusal) {
      verdict = "RJ";
      data = refusal.what();
    }
    const std::string reply = fmt::format("@{:02} {} {}{} {} -- {}", device, numbers[1], id, verdict,
                                          axes[device - 1].device->read().moving ? "BUSY" : "IDLE", data);
    replies += (has_checksum ? with_checksum(reply) : reply) + "\r\n";
  }
  return replies;
}

}  // namespace

LineAnswerer zaber_chain(std::vector<ServedAxis> axes) {
  return std::bind_front(answer_zaber, std::move(axes));
}

}  // namespace beadloop
