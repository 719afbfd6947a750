#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "core/image.hpp"
#include "core/position.hpp"
#include "sim/dirt.hpp"
#include "sim/layout.hpp"
#include "sim/optics.hpp"
#include "sim/settings.hpp"
#include "sim/shape.hpp"

namespace beadloop::sim {

/// A bead's true place, which in x and y is that of the axis about which it turns. Or an error or a limit in
/// the same units.
struct Place {
  double x_px = 0;
  double y_px = 0;
  double z_um = 0;
  /// Since the stack, from +x towards +y.
  double angle_rad = 0;

  /// The place of a bead that is not there.
  static constexpr Place absent() {
    constexpr double kNowhere = std::numeric_limits<double>::quiet_NaN();
    return {kNowhere, kNowhere, kNowhere, kNowhere};
  }
  [[nodiscard]] bool present() const { return !std::isnan(x_px); }
};

/// Beads under a microscope, seen by a noisy camera. All const methods are thread-safe.
class Scene {
 public:
  /// Throws InputError if a setting is out of range.
  explicit Scene(const Settings& settings);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const ImageFormat& format() const { return layout_.format; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// Where each bead is tethered.
  [[nodiscard]] const std::vector<Point>& anchors() const { return layout_.anchors; }

  /// Draws any beads, anywhere. Frames with the same `exposure` number have the same noise.
  void render(std::span<const Place> beads, std::uint64_t exposure, const MutableImageView& into) const;

  /// The same for beads that go along these paths during the exposure. A bead with no path is not there.
  void render_moving(std::span<const std::vector<Place>> paths, std::uint64_t exposure,
                     const MutableImageView& into) const;

  /// A frame with no bead, and with the light on or off.
  void render_blank(bool lit, std::uint64_t exposure, const MutableImageView& into) const;

  /// The Cramér-Rao bound for a bead in the middle of its region, with brightness and contrast unknown. So is
  /// its angle, if beads turn and show that. It is not a number at the height of an absent bead.
  [[nodiscard]] Place bound(double z_um, std::size_t bead = 0) const;

 private:
  [[nodiscard]] std::size_t look_of(std::size_t bead) const;
  [[nodiscard]] const Optics& optics_of(std::size_t look) const { return optics_[look % optics_.size()]; }
  void prepare_neighbours();
  [[nodiscard]] Place compute_bound(std::size_t look, double z_um) const;
  void add_bead(const Optics& optics, const Shape& shape, Place bead, float share, int width, int height,
                std::span<float> contrast) const;
  /// With its marker.
  void add_look(std::size_t look, const Place& place, float share, int width, int height,
                std::span<float> contrast) const;
  void add_listed(std::size_t bead, const Place& place, float share, std::span<float> contrast) const;
  [[nodiscard]] std::vector<float> contrast_of(std::span<const Place> beads, std::uint64_t exposure) const;
  void expose(std::span<const float> contrast, std::uint64_t exposure, const MutableImageView& into) const;

  Settings settings_;
  Layout layout_;
  double reach_px_;
  Dirt dirt_;
  /// Looks take these in turn.
  std::vector<Optics> optics_;
  /// One for each look. The kinds of bead take the looks in turn.
  std::vector<Shape> shapes_;
  std::optional<Optics> marker_optics_;
  /// Neighbours go beyond the stack's range. Empty if there are none, or if a table limits the range anyway.
  std::optional<Optics> neighbour_optics_;
  std::vector<Shape> neighbour_shapes_;
  /// [look][height]
  std::vector<Place> bounds_;
};

}  // namespace beadloop::sim
