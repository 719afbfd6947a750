#include "files/planes.hpp"

#include <fmt/ranges.h>

#include <numeric>
#include <set>

namespace beadloop {

std::vector<std::size_t> choose_planes(std::span<const Plane> planes, const MovieOptions& options) {
  // Red, green and blue.
  constexpr std::size_t kMaxUsualChannels = 3;
  std::vector<std::size_t> chosen(planes.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  const auto narrow = [&](const char* name, int Plane::* field, std::optional<int> wanted) {
    std::set<int> present;
    for (const std::size_t i : chosen) present.insert(planes[i].*field);
    if (!wanted && present.size() > 1) {
      const bool may_be_frames =
          field == &Plane::channel && present.size() == chosen.size() && present.size() > kMaxUsualChannels;
      throw InputError("has {0} {1}s; {3}choose one with --{1}: {2}", present.size(), name,
                       fmt::join(present, ", "),
                       may_be_frames ? "if they are really frames, give --channels-as-frames, or else " : "");
    }
    if (!wanted) return;
    if (!present.contains(*wanted))
      throw InputError("has no {} {}, only {}", name, *wanted, fmt::join(present, ", "));
    std::erase_if(chosen, [&](std::size_t i) { return planes[i].*field != *wanted; });
  };
  narrow("position", &Plane::position, options.position);
  if (!options.channels_as_frames || options.channel) narrow("channel", &Plane::channel, options.channel);
  return chosen;
}

}  // namespace beadloop
