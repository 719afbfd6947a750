#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>
#include <utility>

#include "axes/line_link.hpp"
#include "drivers/axis_servers.hpp"

namespace beadloop {
namespace {

class GcsController {
 public:
  explicit GcsController(std::vector<ServedAxis> axes) {
    for (ServedAxis& axis : axes) {
      const double position = axis.device->read().position;
      axes_.emplace(std::to_string(axes_.size() + 1), Axis{std::move(axis), position});
    }
  }

  std::string operator()(const std::string& line) {
    std::istringstream words(line);
    std::string verb;
    words >> verb;
    std::ranges::transform(verb, verb.begin(), [](unsigned char letter) { return std::toupper(letter); });
    try {
      const Words lines = obey(verb, {std::istream_iterator<std::string>(words), {}});
      return lines.empty() ? "" : fmt::format("{}\n", fmt::join(lines, " \n"));
    } catch (const Error& error) {
      error_ = error.code;
    } catch (const std::runtime_error&) {
      error_ = kSyntax;
    }
    return "";
  }

 private:
  using Words = std::vector<std::string>;
  // PI's numbers.
  enum Code : std::uint8_t {
    kNone,
    kSyntax,
    kUnknown,
    kServoOff = 5,
    kBeyondLimits = 7,
    kStopped = 10,
    kNoAxis = 15
  };
  struct Error : std::exception {
    explicit Error(Code own) : code(own) {}
    Code code;
  };
  struct Axis : ServedAxis {
    double target;
    bool servo = false;
  };

  Axis& axis(const std::string& name) {
    const auto found = axes_.find(name);
    return found == axes_.end() ? throw Error(kNoAxis) : found->second;
  }

  [[nodiscard]] Words or_all(Words names) const {
    if (!names.empty()) return names;
    for (const auto& entry : axes_) names.push_back(entry.first);
    return names;
  }

  static std::string tell(const std::string& query, const Axis& axis) {
    const AxisReading reading = axis.device->read();
    if (query == "ONT?") return fmt::format("{:d}", axis.servo && !reading.moving);
    if (query == "SVO?") return fmt::format("{:d}", axis.servo);
    if (query == "FRF?") return "1";
    const std::map<std::string, double> numbers{
        {"POS?", reading.position}, {"MOV?", axis.target}, {"TMN?", axis.min}, {"TMX?", axis.max}};
    return numbers.contains(query) ? fmt::format("{:.6f}", numbers.at(query)) : throw Error(kUnknown);
  }

  // A line is refused whole.
  void set(const std::string& verb, const Words& pairs) {
    if (pairs.empty() || pairs.size() % 2 != 0) throw Error(kSyntax);
    std::vector<std::pair<Axis*, double>> values;
    for (std::size_t i = 0; i < pairs.size(); i += 2) {
      const auto [own, value] = values.emplace_back(&axis(pairs[i]), number_in(pairs[i + 1]));
      if (verb == "MOV" && !own->servo) throw Error(kServoOff);
      if (verb == "MOV" && (value < own->min || value > own->max)) throw Error(kBeyondLimits);
    }
    for (const auto& [own, value] : values) {
      if (verb == "SVO") own->servo = value != 0;
      if (verb == "MOV") own->device->move_to(own->target = value);
    }
  }

  Words obey(const std::string& verb, const Words& rest) {
    constexpr const char* kStopAll = "\x18";
    constexpr const char* kIsReady = "\x07";
    if (verb == "ERR?") return {std::to_string(std::exchange(error_, kNone))};
    if (verb == "*IDN?") return {"beadloop, simulated GCS controller, 0, 1"};
    if (verb == "CSV?") return {"2.0"};
    if (verb == "SAI?") return or_all({});
    if (verb == kIsReady) return {"\xB1"};
    Words lines;
    if (verb == "MOV" || verb == "SVO") {
      set(verb, rest);
    } else if (verb == "STP" || verb == "HLT" || verb == kStopAll) {
      for (const std::string& name : or_all(rest)) axis(name).device->stop();
      error_ = kStopped;
    } else if (verb == "FRF") {
      for (const std::string& name : or_all(rest)) axis(name).device->home();
    } else {
      for (const std::string& name : or_all(rest)) lines.push_back(name + '=' + tell(verb, axis(name)));
    }
    return lines;
  }

  std::map<std::string, Axis> axes_;
  Code error_ = kNone;
};

}  // namespace

LineAnswerer gcs_controller(std::vector<ServedAxis> axes) {
  return GcsController(std::move(axes));
}

}  // namespace beadloop
