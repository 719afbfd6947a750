#pragma once

#include <map>
#include <span>
#include <vector>

#include "drivers/image_files.hpp"

namespace beadloop {

/// What a page, a file or a sample is a picture of.
struct Plane {
  int channel = 0;
  int position = 0;
  bool operator==(const Plane&) const = default;
};

/// Numbers the channels and the positions that have names, in the order in which they first come.
struct PlaneNames {
  std::map<std::string, int> channels;
  std::map<std::string, int> positions;

  static int number_in(std::map<std::string, int>& known, const std::string& name) {
    return known.emplace(name, known.size()).first->second;
  }
};

/// The indices of the planes that were asked for; at least one. Throws InputError, listing the choices, if
/// one is needed and was not made, or is not there.
std::vector<std::size_t> choose_planes(std::span<const Plane> planes, const MovieOptions& options);

}  // namespace beadloop
