#include "calibrate/two_bodies.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "calibrate/residual.hpp"
#include "calibrate/surroundings.hpp"
#include "core/median.hpp"
#include "templates/radial_basis.hpp"

namespace beadloop::calibrating {
namespace {

// A second body lies within this share of the region from the bead. Any closer than the second number, it
// could not be told from a shift of the first.
constexpr double kMaxArm = 0.42;
constexpr double kMinArmPx = 3;
// In its stack a bead stays within this share of the region from where it is listed.
constexpr double kMaxWander = 0.125;
// The scan judges a centre by the rings within this share of the region.
constexpr double kScanRadius = 0.45;
// So many frames of about one height are averaged, for a picture with little noise.
constexpr std::size_t kFramesInPicture = 5;
// The arm is the median of those at so many heights.
constexpr std::size_t kArmHeights = 5;
constexpr int kMaxSteps = 12;
constexpr double kSettledPx = 0.01;
// Rings are a few pixels wide, so a longer step cannot be trusted.
constexpr double kMaxStepPx = 1;
// A second body that explains less is not worth a closer look.
constexpr double kMinPromise = 0.3;

/// Some pixels less their mean, and the place of the first in the frame.
struct Picture {
  Plane pixels;
  Point corner;

  explicit Picture(const Crop& crop) : pixels(pixels_of(crop)), corner{1.0 * crop.left, 1.0 * crop.top} {
    pixels -= pixels.mean();
  }
  [[nodiscard]] int side() const { return static_cast<int>(pixels.rows()); }
};

/// The mean of the frames that come at this share of the way up the stack. The bead hardly moves between
/// them.
Picture picture_at(std::span<const Crop> crops, std::span<const std::size_t> by_height, double share) {
  const std::size_t count =
      std::min(kFramesInPicture, (crops.size() + kArmHeights * 8 - 1) / (kArmHeights * 8));
  const auto first = static_cast<std::size_t>(share * static_cast<double>(crops.size() - count));
  Picture mean(crops[by_height[first]]);
  for (const std::size_t frame : by_height.subspan(first + 1, count - 1)) {
    const Picture next(crops[frame]);
    const Point shift = mean.corner - next.corner;
    mean.pixels += filtered(next.pixels, Stencil::of_samples(shift.x_px), Stencil::of_samples(shift.y_px),
                            mean.side(), Beyond::edge);
  }
  return mean;
}

/// The pixel within `reach_px` of `around` about which rings explain the most.
Point roundest_pixel(const Plane& pixels, Point around, double reach_px, double radius_px) {
  struct Member {
    int offset;
    int ring;
  };
  const auto side = static_cast<int>(pixels.rows());
  const auto radius = static_cast<int>(radius_px);
  Plane padded = Plane::Zero(side + 2 * radius, side + 2 * radius);
  padded.block(radius, radius, side, side) = pixels;
  std::vector<Member> disc;
  Eigen::ArrayXf counts = Eigen::ArrayXf::Zero(radius);
  for (int y = -radius; y <= radius; ++y) {
    for (int x = -radius; x <= radius; ++x) {
      if (const auto ring = static_cast<int>(std::hypot(x, y)); ring < radius) {
        disc.push_back({y * static_cast<int>(padded.rows()) + x, ring});
        ++counts(ring);
      }
    }
  }
  Point best = around;
  float most = 0;
  Eigen::ArrayXf sums(radius);
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      if (distance_px({1.0 * x, 1.0 * y}, around) > reach_px) continue;
      const float* middle = &padded(x + radius, y + radius);
      sums.setZero();
      for (const Member& member : disc) sums(member.ring) += middle[member.offset];
      if (const float energy = (sums.square() / counts).sum(); energy > most) {
        most = energy;
        best = {1.0 * x, 1.0 * y};
      }
    }
  }
  return best;
}

/// Least squares in the radial profiles of bodies at given places, on the pixels of a disc.
class Bodies {
 public:
  /// The disc lies around the first centre.
  Bodies(const SplineGrid& grid, int side, std::span<const Point> centres, double radius_px)
      : grid_(grid),
        in_disc_((offsets_from(centres[0], side).abs2() < static_cast<float>(radius_px * radius_px))
                     .cast<float>()) {
    const Eigen::Index knots = grid.radial_knots;
    Eigen::MatrixXd normal(knots * std::ssize(centres), knots * std::ssize(centres));
    for (Eigen::Index a = 0; a < std::ssize(centres); ++a) {
      const RadialBasis& basis = bases_.emplace_back(grid, side, centres[a]);
      for (Eigen::Index b = 0; b <= a; ++b)
        normal.block(a * knots, b * knots, knots, knots) = basis.products_with(bases_[b], in_disc_.data());
      normal.block(a * knots, a * knots, knots, knots) += basis.penalty();
    }
    // The bodies can trade a constant.
    normal.diagonal().array() += 1e-6;
    solver_.compute(normal);
  }

  [[nodiscard]] const Eigen::ArrayXf& in_disc() const { return in_disc_; }

  /// A column for each body.
  [[nodiscard]] Eigen::MatrixXd profiles_of(const Eigen::ArrayXf& values) const {
    const Eigen::ArrayXf inside = in_disc_ * values;
    Eigen::MatrixXd projections(grid_.radial_knots, bases_.size());
    for (Eigen::Index i = 0; i < projections.cols(); ++i)
      projections.col(i) = bases_[i].projection_of(inside.data());
    const Eigen::VectorXd solution = solver_.solve(projections.reshaped());
    return solution.reshaped(projections.rows(), projections.cols());
  }

  [[nodiscard]] Eigen::ArrayXf image_of(std::size_t body, const Eigen::VectorXd& profile) const {
    return bases_[body].values_of(profile);
  }

  /// What the profiles leave of some values.
  [[nodiscard]] Eigen::VectorXf residual_of(Eigen::ArrayXf values) const {
    const Eigen::MatrixXd profiles = profiles_of(values);
    for (Eigen::Index i = 0; i < profiles.cols(); ++i) values -= image_of(i, profiles.col(i));
    return in_disc_ * values;
  }

  /// How a body's image changes as it moves along x and y.
  [[nodiscard]] Eigen::MatrixX2f slopes_of(std::size_t body, const Eigen::VectorXd& profile,
                                           Point centre) const {
    const Eigen::Index inner = profile.size() - 2;
    Eigen::VectorXd slope = Eigen::VectorXd::Zero(profile.size());
    slope.segment(1, inner) = (profile.head(inner) - profile.tail(inner)) / (2 * grid_.radial_step_px);
    const Eigen::ArrayXcf offsets =
        offsets_from(centre, static_cast<int>(std::lround(std::sqrt(in_disc_.size()))));
    const Eigen::ArrayXf along = image_of(body, slope) / (offsets.abs2().sqrt() + 1e-6F);
    Eigen::MatrixX2f slopes(along.size(), 2);
    slopes << along * offsets.real(), along * offsets.imag();
    return slopes;
  }

 private:
  SplineGrid grid_;
  Eigen::ArrayXf in_disc_;
  std::vector<RadialBasis> bases_;
  Eigen::LDLT<Eigen::MatrixXd> solver_;
};

enum class Joint : std::uint8_t { free, rigid };

struct Placed {
  /// In the frame.
  std::vector<Point> centres;
  /// In the picture. It is 0 outside the disc.
  Plane residual;
};

/// Moves the bodies to where they fit best, by Gauss-Newton steps in which the profiles follow.
Placed placed(const Picture& picture, std::vector<Point> centres, Joint joint, const SplineGrid& grid,
              int roi_px) {
  const auto count = std::ssize(centres);
  const Eigen::ArrayXf values = picture.pixels.reshaped();
  const Eigen::ArrayXcf offsets = offsets_from({0.5 * picture.side(), 0.5 * picture.side()}, picture.side());
  for (Point& centre : centres) centre = centre - picture.corner;
  Eigen::VectorXf residual;
  for (int step = 0; step < kMaxSteps; ++step) {
    const Bodies bodies(grid, picture.side(), centres, 0.5 * roi_px);
    const Eigen::MatrixXd profiles = bodies.profiles_of(values);
    // The light's two slopes come first.
    Eigen::MatrixXf columns = Eigen::MatrixXf::Zero(values.size(), joint == Joint::free ? 2 + 2 * count : 4);
    columns.leftCols(2) << offsets.real(), offsets.imag();
    const auto first_of = [&](Eigen::Index body) { return joint == Joint::free ? 2 + 2 * body : 2; };
    for (Eigen::Index i = 0; i < count; ++i)
      columns.middleCols(first_of(i), 2) += bodies.slopes_of(i, profiles.col(i), centres[i]);
    for (auto column : columns.colwise()) column = bodies.residual_of(column);
    residual = bodies.residual_of(values);
    const Eigen::MatrixXf normal = columns.transpose() * columns;
    const Eigen::VectorXf gradient = columns.transpose() * residual;
    Eigen::VectorXd change = normal.cast<double>().ldlt().solve(gradient.cast<double>());
    if (!change.allFinite()) break;
    residual -= columns.leftCols(2) * change.head(2).cast<float>();
    const double length_px = change.tail(change.size() - 2).cwiseAbs().maxCoeff();
    change *= kMaxStepPx / std::max(length_px, kMaxStepPx);
    for (Eigen::Index i = 0; i < count; ++i)
      centres[i] = centres[i] + Point{change(first_of(i)), change(first_of(i) + 1)};
    if (length_px < kSettledPx) break;
  }
  for (Point& centre : centres) centre = centre + picture.corner;
  return {centres, residual.reshaped(picture.side(), picture.side())};
}

/// The energy that neighbouring pixels have in common, to which noise and hot pixels add nothing.
double smooth_energy(const Plane& residual) {
  const Eigen::Index size = residual.rows() - 1;
  return (residual.topRows(size) * residual.bottomRows(size)).sum() +
         (residual.leftCols(size) * residual.rightCols(size)).sum() + 1e-30;
}

}  // namespace

std::optional<TwoBodies> find_two_bodies(std::span<const Crop> crops, std::span<const double> z, Point listed,
                                         const SplineGrid& grid, int roi_px) {
  std::vector<std::size_t> by_height(crops.size());
  std::iota(by_height.begin(), by_height.end(), 0);
  std::ranges::sort(by_height, {}, [&](std::size_t frame) { return std::pair(z[frame], frame); });
  const Picture middle = picture_at(crops, by_height, 0.5);
  if (!middle.pixels.allFinite()) return {};
  const auto scan = [&](const Plane& pixels, Point around) {
    return middle.corner +
           roundest_pixel(pixels, around - middle.corner, kMaxArm * roi_px, kScanRadius * roi_px);
  };
  const Placed one = placed(middle, {scan(middle.pixels, listed)}, Joint::free, grid, roi_px);
  Placed two =
      placed(middle, {one.centres[0], scan(one.residual, one.centres[0])}, Joint::free, grid, roi_px);
  const double explained = 1 - smooth_energy(two.residual) / smooth_energy(one.residual);
  if (!(explained > kMinPromise)) return {};
  std::ranges::sort(two.centres, {}, [&](Point centre) { return distance_px(centre, listed); });

  std::array<std::vector<double>, 2> arms;
  for (std::size_t i = 0; i < kArmHeights; ++i) {
    const double share = (static_cast<double>(i) + 0.5) / kArmHeights;
    const Placed there = placed(picture_at(crops, by_height, share), two.centres, Joint::free, grid, roi_px);
    arms[0].push_back(there.centres[1].x_px - there.centres[0].x_px);
    arms[1].push_back(there.centres[1].y_px - there.centres[0].y_px);
  }
  const Point arm{median(std::move(arms[0])), median(std::move(arms[1]))};
  if (!(distance_px(arm) > kMinArmPx && distance_px(arm) < kMaxArm * roi_px)) return {};
  // A bead is listed at one of its bodies, or between them.
  if (distance_px(two.centres[0], listed) > distance_px(arm) / 2 + kMaxWander * roi_px) return {};
  return TwoBodies{arm, explained, explained * smooth_energy(one.residual) / smooth_energy(middle.pixels),
                   by_height[crops.size() / 2], two.centres[0]};
}

std::vector<Point> centres_of(const TwoBodies& bodies, std::span<const Crop> crops, const SplineGrid& grid,
                              int roi_px) {
  std::vector<Point> centres(crops.size());
  const auto follow = [&](std::size_t frame, Point last) {
    return centres[frame] =
               placed(Picture(crops[frame]), {last, last + bodies.arm}, Joint::rigid, grid, roi_px)
                   .centres[0];
  };
  Point last = bodies.centre;
  for (std::size_t frame = bodies.frame; frame < crops.size(); ++frame) last = follow(frame, last);
  for (std::size_t frame = bodies.frame; frame-- > 0;) follow(frame, centres[frame + 1]);
  return centres;
}

Planes second_body_in(const Planes& samples, Point arm, const SplineGrid& grid) {
  const auto side = static_cast<int>(plane_of(samples, 0).rows());
  const Point middle{0.5 * side, 0.5 * side};
  const Bodies bodies(grid, side, std::array{middle, middle + arm}, 0.5 * side);
  Planes second(samples.rows(), samples.cols());
  for (Eigen::Index z = 0; z < samples.cols(); ++z)
    second.col(z) = bodies.image_of(1, bodies.profiles_of(samples.col(z)).col(1));
  return second;
}

}  // namespace beadloop::calibrating
