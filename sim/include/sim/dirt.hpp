#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/image.hpp"
#include "sim/settings.hpp"

namespace beadloop::sim {

/// What a frame shows besides beads: dust, blotches and debris in the light, and faults of the sensor.
/// All const methods are thread-safe.
class Dirt {
 public:
  Dirt(const Settings& settings, const ImageFormat& format);

  /// `contrast` is the light on each pixel over the background, less 1.
  void shade(std::uint64_t exposure, std::span<float> contrast) const;

  /// What a pixel reads in the dark.
  [[nodiscard]] double offset_e(int x, int y) const {
    if (offsets_e_.empty()) return 0;
    return offsets_e_[static_cast<std::size_t>(y % tile_.height) * tile_.width + x % tile_.width];
  }

  /// Overwrites the stuck pixels and the timestamp.
  void stamp(std::uint64_t exposure, const MutableImageView& image) const;

 private:
  /// A round shadow with a faint halo.
  struct Speck {
    double x_px, y_px;
    double radius_px, depth;
    double speed_x_px, speed_y_px;  // in a frame
  };
  struct StuckPixel {
    int x, y;
    float value;
  };

  /// Calls visit(index, transmission) for each pixel of `area` near the speck.
  static void for_each_shaded(const Speck& speck, const ImageFormat& area, auto&& visit);

  ImageFormat format_;
  /// What the transmission and the offsets cover: the frame, or the square that repeats.
  ImageFormat tile_;
  int timestamp_px_;
  std::vector<float> transmission_;  // empty if it is 1 everywhere
  std::vector<float> offsets_e_;     // empty if they are all 0
  std::vector<Speck> debris_;
  std::vector<StuckPixel> stuck_;
};

}  // namespace beadloop::sim
