#include "calibrate/bead_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "calibrate/centre_path.hpp"
#include "calibrate/diagnosis.hpp"

namespace beadloop::calibrating {
namespace {

constexpr int kMaxCleaningRounds = 4;
// A residual has grown when it is this many times what it was, which noise does not explain.
constexpr double kGrowth = 1.1;
// The sensor and the shape each get clear of the other in this many rounds. Two beads take longer, and close
// ones go on until a round changes the bead's image by less than this share of the noise's energy.
constexpr int kRounds = 2;
constexpr int kMinRoundsWithNeighbours = 8;
constexpr int kMaxRoundsWithNeighbours = 48;
constexpr double kSettledImage = 0.1;
// An image that still changes by this share after the last round is not known at all of its heights.
constexpr double kUnknownImage = 1;
// The final estimate of the noise takes one frame in so many, which gives the gain to about 1%.
constexpr std::size_t kNoisePeriod = 4;

/// Why these sightings cannot make a model, or nothing.
std::string shortfall(const std::vector<Sighting>& sightings, std::size_t frames, const SplineGrid& grid) {
  if (sightings.empty()) return "no rings were seen at its place";
  const auto [lowest, highest] = std::ranges::minmax_element(sightings, {}, &Sighting::z);
  const bool whole_range = lowest->z < 0.05 * grid.z_intervals && highest->z > 0.95 * grid.z_intervals;
  if (whole_range && 5 * sightings.size() >= 4 * frames && sightings.size() >= 4) return {};
  return fmt::format("its rings were seen in only {} of {} frames", sightings.size(), frames);
}

// Debris fades from the round parts only slowly, since it also takes the weight where it lies. A residual
// that grows instead is the bead's own shape, which further lessons would follow.
void clean_round_parts(Learning& learning) {
  for (int round = 0; round < kMaxCleaningRounds; ++round) {
    const double before = learning.residual_variance();
    const bool settled = learning.learn_round_parts();
    learning.track();
    if (settled || learning.residual_variance() > kGrowth * before) return;
  }
}

// The order matters. What the round parts leave is first learnt with lenient weights, since the tracker's
// would take the bead's own shape for an intruder. Returns whether the bead could be told from its
// neighbours.
bool refine(Learning& learning) {
  const int rounds = learning.has_neighbours() ? kMaxRoundsWithNeighbours : kRounds;
  double change = 0;
  for (int round = 0; round < rounds && (round == 0 || !learning.is_plain()); ++round) {
    const Pixels pixels = round == 0 ? Pixels::lenient : Pixels::relative;
    if (round > 0) learning.track();
    learning.learn_neighbours_images(pixels);
    learning.learn_sensor(pixels);
    change = learning.learn_own_image(pixels);
    if (round + 1 >= kMinRoundsWithNeighbours && change < kSettledImage) break;
  }
  learning.learn_noise(kNoisePeriod);
  learning.track();
  if (learning.take_out_wobble() || learning.tie_heights_to_log()) learning.track();
  return !learning.has_neighbours() || change < kUnknownImage;
}

std::vector<Sighting> fitted(std::vector<Sighting> sightings) {
  std::erase_if(sightings, [](const Sighting& sighting) { return !sighting.fitted(); });
  return sightings;
}

/// At each height, the mean over the frames near it.
std::vector<float> gradient_centres(std::span<const Sighting> sightings, const SplineGrid& grid) {
  std::vector<float> centres;
  for (int z = 0; z <= grid.z_intervals; ++z) {
    Eigen::Vector3d sums(0, 0, 1e-30);
    for (const Sighting& sighting : sightings) {
      const Point offset = sighting.crop->gradient_centre - sighting.poses[0].origin;
      sums += sighting.nearness_to(z) * Eigen::Vector3d(offset.x_px, offset.y_px, 1);
    }
    for (const int axis : {0, 1}) centres.push_back(static_cast<float>(sums(axis) / sums(2)));
  }
  return centres;
}

}  // namespace

LearntBead learn_bead(std::span<const Crop> crops, const StackFacts& facts, std::optional<Point> arm) {
  const SplineGrid& grid = facts.grid;
  Learning learning(crops, facts);
  if (const std::string failure = shortfall(learning.sightings(), crops.size(), grid); !failure.empty())
    return {{.failure = failure}};
  learning.start();
  // An image on the pixel grid can learn anything, so a bead must first pass for one round body, or two.
  if (arm) learning.learn_own_image(Pixels::alike);
  learning.track();
  bool distinct = true;
  if (shortfall(fitted(learning.sightings()), crops.size(), grid).empty()) {
    if (!arm) clean_round_parts(learning);
    distinct = refine(learning);
  }
  const std::vector<Sighting> sightings = fitted(learning.sightings());
  if (const std::string failure = shortfall(sightings, crops.size(), grid); !failure.empty())
    return {{.failure = sightings.empty() ? "what is at its place is not the image of one bead" : failure}};
  BeadModel model = learning.model();
  diagnose(model, sightings, grid, facts.roi_px, facts.grain);
  if (!model.usable()) return {{.failure = model.failure}};
  // The noise's variance would then be negative somewhere.
  if (!(std::ranges::min(model.intensity) + model.noise_offset > 0))
    return {{.failure = "its images do not change smoothly with the logged height"}};

  if (learning.own().is_round()) model.image = {};
  if (!arm) model.centre_px = ring_centres(model, learning.own().angular_terms(), grid, facts.roi_px);
  std::vector<Point> path(crops.size(), {kUnknown, kUnknown});
  for (const Sighting& sighting : sightings) {
    const Pose& pose = sighting.poses[0];
    const Point centre = centre_at(model, grid, pose.z);
    path[sighting.frame] = {pose.origin.x_px - learning.home().x_px - centre.x_px,
                            pose.origin.y_px - learning.home().y_px - centre.y_px};
  }
  return {model, learning.home(), path, gradient_centres(sightings, grid), arm, distinct};
}

}  // namespace beadloop::calibrating
