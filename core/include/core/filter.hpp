#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/image.hpp"

namespace beadloop {

inline constexpr std::size_t kMostFilters = 16;

/// docs/filters.md defines each.
enum class FilterKind : std::uint8_t {
  dark,
  gain,
  mask,
  background,
  bin,
  resize,
  convolve,
  recursive,
  gaussian,
  flatten,
  lowpass,
  highpass,
  bandpass
};

/// A number for each pixel, row after row.
struct PixelMap {
  int width = 0;
  int height = 0;
  std::vector<float> values;
  bool operator==(const PixelMap&) const = default;
};

inline ImageView view_of(const PixelMap& map) {
  const ImageFormat format{map.width, map.height, PixelType::f32};
  return {reinterpret_cast<const std::byte*>(map.values.data()), format, format.row_bytes()};
}

/// The ways in which a recursive filter runs, as bits.
enum Direction : std::uint8_t { kRight = 1, kLeft = 2, kDown = 4, kUp = 8 };

struct Filter {
  /// As the user wrote it.
  std::string spec;
  FilterKind kind{};
  /// In the order of the spec. A convolution's are its weights, row after row.
  std::vector<double> numbers;
  int columns = 0;
  double bias = 0;
  bool nearest = false;
  int directions = kRight | kLeft | kDown | kUp;
  std::shared_ptr<const PixelMap> map;

  /// Whether it takes a number for each pixel from an image, and mixes no pixels.
  [[nodiscard]] bool takes_map() const {
    return kind == FilterKind::dark || kind == FilterKind::gain || kind == FilterKind::mask ||
           kind == FilterKind::background;
  }
  [[nodiscard]] bool resamples() const { return kind == FilterKind::bin || kind == FilterKind::resize; }
  /// Whether a filtered pixel needs only the pixels under it and those next to them.
  [[nodiscard]] bool is_local() const { return takes_map() || kind == FilterKind::bin; }
  /// Output pixels for each input pixel, along either axis.
  [[nodiscard]] double scale() const;
};

using FilterChain = std::vector<Filter>;

/// Gives the map for the file that a spec names.
using MapReader = std::function<PixelMap(const std::string& file)>;

/// Throws InputError, with what is allowed, for an unknown filter or a bad parameter.
FilterChain parse_filters(const std::vector<std::string>& specs, const MapReader& read_map);

/// The specs, for people to read.
std::string describe(const FilterChain& chain);

/// Throws InputError, with the first difference, unless the two do the same.
void require_same_filters(const FilterChain& calibrated, const FilterChain& given);

/// Output pixels for each sensor pixel, along either axis.
double scale_of(const FilterChain& chain);

/// How many filtered pixels span a region of `sensor_px`. Throws InputError if too few or too many do.
int filtered_roi(int sensor_px, const FilterChain& chain);

}  // namespace beadloop
