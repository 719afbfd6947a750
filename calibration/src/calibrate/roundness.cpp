#include "calibrate/roundness.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernel_names.hpp"
#include "templates/planes.hpp"
#include "templates/radial_basis.hpp"

namespace beadloop::calibrating {
namespace {

// In a frame, a place is judged by the rings within this many regions. The first bright ring may lie outside
// a small region, and without it a place beside the centre is rounder than the centre.
constexpr double kJudgedRadius = 0.7;
// So many pixels of a ring leave little of the noise, or of another bead's rings, in their mean.
constexpr int kMaxRingPixels = 48;
// Of what stronger beads have left around it, a bead with one neighbour explains about half. A place whose
// rings only touch those of a bead explains about a tenth.
constexpr float kMinExplainedShare = 0.2F;
// That is enough for a bead, its neighbours and the lesser peaks beside each.
constexpr int kMaxPeaks = 8;
// Rings can be three pixels wide, so they are averaged in steps of less than a pixel.
constexpr float kRingsPerPx = 2;

using Mask = Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic>;

/// The pixels that it takes to know the roundness near a place, with a rim of one around that.
class Vicinity {
 public:
  /// Pixels that are absent, or not a number, count as the mean of the others.
  Vicinity(const ImageView& frame, Point around, double reach_px, int radius_px)
      : radius_px_(radius_px), half_side_(static_cast<int>(reach_px) + 2) {
    const int half = half_side_ + radius_px;
    const int left = static_cast<int>(std::lround(around.x_px)) - half;
    const int top = static_cast<int>(std::lround(around.y_px)) - half;
    const int side = 2 * half + 1;
    corner_ = {1.0 * left, 1.0 * top};
    pixels_.setConstant(side, side, NAN);
    with_pixel_type(frame.format.type, [&]<class Pixel>(Pixel) {
      for (int y = std::max(top, 0); y < std::min(top + side, frame.format.height); ++y) {
        for (int x = std::max(left, 0); x < std::min(left + side, frame.format.width); ++x)
          pixels_(x - left, y - top) = static_cast<float>(frame.row<Pixel>(y)[x]);
      }
    });
    const Mask known = pixels_.isFinite();
    const float mean = known.select(pixels_, 0).sum() / static_cast<float>(known.count());
    pixels_ = known.select(pixels_ - mean, 0);
    in_reach_ = in_map(distances_from(around)) <= static_cast<float>(reach_px);
  }

  /// Works out the roundness of the pixels as they are now.
  void map();
  /// The roundest place in reach, if any is round at all.
  [[nodiscard]] std::optional<Point> peak() const;
  /// Takes a disc out of reach.
  void pass_over(Point centre, double radius_px) {
    in_reach_ = in_reach_ && in_map(distances_from(centre)) > static_cast<float>(radius_px);
  }
  /// Subtracts the rings around a centre if they explain over `least_share` of the energy near it. Returns
  /// the energy that went.
  float take_out(Point centre, float least_share);

 private:
  [[nodiscard]] Plane distances_from(Point place) const {
    const auto side = static_cast<int>(pixels_.rows());
    return offsets_from(place - corner_, side).abs2().sqrt().reshaped(side, side);
  }
  /// The part of a plane that the map covers, moved by so many pixels.
  [[nodiscard]] Eigen::Block<const Plane> in_map(const Plane& plane, long x = 0, long y = 0) const {
    return plane.block(radius_px_ + x, radius_px_ + y, 2 * half_side_ + 1, 2 * half_side_ + 1);
  }

  int radius_px_;
  /// Of the map.
  int half_side_;
  Point corner_;
  Plane pixels_;
  Plane roundness_;
  Mask in_reach_;
};

void Vicinity::map() {
  Plane sum = Plane::Zero(in_reach_.rows(), in_reach_.cols());
  Plane total = sum;
  roundness_ = sum;
  float area = 0;
  for (int ring = 1; ring <= radius_px_; ++ring) {
    const double length = 2 * std::numbers::pi * ring;
    // With a multiple of four, no side counts for more. Every other ring's pixels lie between the last's.
    const int count = std::min(4 * static_cast<int>(length / 4), kMaxRingPixels);
    sum.setZero();
    for (int i = 0; i < count; ++i) {
      const double angle = 2 * std::numbers::pi * (i + 0.5 * (ring % 2)) / count;
      sum += in_map(pixels_, std::lround(ring * std::cos(angle)), std::lround(ring * std::sin(angle)));
    }
    const auto weight = static_cast<float>(length / count);
    roundness_ += weight / static_cast<float>(count) * sum.square();
    total += weight * sum;
    area += static_cast<float>(length);
  }
  // Light that is the same in all rings is not round.
  roundness_ -= total.square() / area;
}

std::optional<Point> Vicinity::peak() const {
  Eigen::Index x = 0;
  Eigen::Index y = 0;
  const float height = in_reach_.select(roundness_, 0).maxCoeff(&x, &y);
  if (!(height > 0)) return {};
  const auto vertex = [&](Eigen::Index pixel, float before, float after) {
    const double shift = 0.5 * (after - before) / std::max(2.0 * height - before - after, 1e-30);
    return static_cast<double>(radius_px_ + pixel) + std::clamp(shift, -0.5, 0.5);
  };
  return corner_ + Point{vertex(x, roundness_(x - 1, y), roundness_(x + 1, y)),
                         vertex(y, roundness_(x, y - 1), roundness_(x, y + 1))};
}

float Vicinity::take_out(Point centre, float least_share) {
  const Plane distances = distances_from(centre);
  const Eigen::ArrayXXi ring_of = (kRingsPerPx * distances).cast<int>();
  Eigen::ArrayXf sums = Eigen::ArrayXf::Zero(ring_of.maxCoeff() + 1);
  Eigen::ArrayXf counts = sums;
  for (Eigen::Index i = 0; i < ring_of.size(); ++i) {
    sums(ring_of(i)) += pixels_(i);
    ++counts(ring_of(i));
  }
  const Plane rings = ring_of.unaryExpr([&](int ring) { return sums(ring) / counts(ring); });
  const Plane disc = (distances <= static_cast<float>(radius_px_)).cast<float>();
  const float level = (disc * pixels_).sum() / disc.sum();
  const float explained = (disc * (rings - level).square()).sum();
  if (!(explained > least_share * (disc * (pixels_ - level).square()).sum())) return 0;
  pixels_ -= rings;
  return explained;
}

}  // namespace

int judged_radius_px(int roi_px) {
  return static_cast<int>(kJudgedRadius * roi_px);
}

Point roundest_place(const ImageView& frame, Point around, double reach_px, int radius_px,
                     std::optional<Point> other) {
  Vicinity vicinity(frame, around, reach_px, radius_px);
  if (other) vicinity.take_out(*other, 0);
  vicinity.map();
  return vicinity.peak().value_or(around);
}

std::vector<RoundObject> round_objects(const ImageView& frame, Point around, double reach_px, int radius_px,
                                       double apart_px) {
  Vicinity vicinity(frame, around, reach_px, radius_px);
  vicinity.map();
  std::vector<RoundObject> objects;
  for (int tried = 0; tried < kMaxPeaks; ++tried) {
    const std::optional<Point> centre = vicinity.peak();
    if (!centre) break;
    vicinity.pass_over(*centre, apart_px);
    if (const float strength = vicinity.take_out(*centre, kMinExplainedShare); strength > 0)
      objects.push_back({*centre, strength});
  }
  return objects;
}

}  // namespace beadloop::calibrating
