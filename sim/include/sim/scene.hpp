#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/image.hpp"
#include "core/position.hpp"
#include "sim/dirt.hpp"
#include "sim/optics.hpp"
#include "sim/settings.hpp"

namespace beadloop::sim {

/// A bead's true place, or an error or a limit in the same units.
struct Place {
  double x_px = 0;
  double y_px = 0;
  double z_um = 0;
};

/// Beads under a microscope, seen by a noisy camera. All const methods are thread-safe.
class Scene {
 public:
  /// Throws InputError if a setting is out of range.
  explicit Scene(const Settings& settings);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const ImageFormat& format() const { return format_; }
  /// Where each bead is tethered.
  [[nodiscard]] const std::vector<Point>& anchors() const { return anchors_; }

  /// Draws any beads, anywhere. Frames with the same `exposure` number have the same noise.
  void render(std::span<const Place> beads, std::uint64_t exposure, const MutableImageView& into) const;

  /// The same for beads that go along these paths during the exposure. A bead with no path is not there.
  void render_moving(std::span<const std::vector<Place>> paths, std::uint64_t exposure,
                     const MutableImageView& into) const;

  /// A frame with no bead, and with the light on or off.
  void render_blank(bool lit, std::uint64_t exposure, const MutableImageView& into) const;

  /// The Cramér-Rao bound for a bead in the middle of its region, with brightness and contrast unknown.
  [[nodiscard]] Place bound(double z_um, std::size_t bead = 0) const;

 private:
  [[nodiscard]] Place compute_bound(const Optics& optics, double z_um) const;
  void add_bead(const Optics& optics, Place bead, float share, int width, int height,
                std::span<float> contrast) const;
  [[nodiscard]] std::vector<float> contrast_of(std::span<const Place> beads, std::uint64_t exposure) const;
  void expose(std::span<const float> contrast, std::uint64_t exposure, const MutableImageView& into) const;

  Settings settings_;
  ImageFormat format_;
  std::vector<Point> anchors_;
  double reach_px_;
  Dirt dirt_;
  /// Beads take these in turn.
  std::vector<Optics> optics_;
  /// [optics][height]
  std::vector<Place> bounds_;
};

}  // namespace beadloop::sim
