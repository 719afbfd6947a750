// Calibrating beads whose rings cross those of a neighbour.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "calibration/calibrate.hpp"
#include "drivers/simulator.hpp"
#include "sim/motion.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// In bright light, the worst of 300 heights is about 20 nm off. A spoilt calibration gives 100 nm and more.
constexpr double kTrueUm = 0.05;

/// Three listed beads, each with an unlisted neighbour in another direction.
class Pairs {
 public:
  static constexpr std::size_t kCount = 3;

  Pairs(const sim::Settings& settings, double distance_px) : scene_(with_room(settings)) {
    for (std::size_t i = 0; i < kCount; ++i) {
      const auto n = static_cast<double>(i);
      anchors_[i] = {(1.5 + 1.5 * n) * settings.roi, (i == 1 ? 4.5 : 1.5) * settings.roi};
      anchors_[kCount + i] =
          anchors_[i] + Point{distance_px * std::cos(1 + n), distance_px * std::sin(1 + n)};
    }
    const std::vector<double> z_um = sim::stack_heights(settings);
    SimulatedMovie stack(
        scene_, std::ssize(z_um), [&](std::int64_t frame) { return places(frame, z_um[frame], z_um[frame]); },
        0);
    calibration_ = calibrate(stack, z_um, std::span(anchors_).first(kCount), settings.roi);
  }

  [[nodiscard]] const std::vector<BeadModel>& models() const { return calibration_.models; }

  struct Outcome {
    double valid_share = 0;
    double worst_z_um = 0;
    /// The RMS of the errors in z, in error bars.
    double z_over_sigma = 0;
  };

  /// The beads go up through the range while their neighbours go down.
  [[nodiscard]] Outcome track() const {
    constexpr int kFrames = 100;
    constexpr std::int64_t kFirstExposure = 10'000;
    constexpr double kMarginUm = 0.2;
    const double lowest_um = scene_.settings().z_min_um + kMarginUm;
    const double highest_um = scene_.settings().z_max_um - kMarginUm;
    Tracker tracker(calibration_, scene_.format(), {BackendKind::cpu});
    Image image(scene_.format());
    Outcome outcome;
    double valid = 0;
    for (int frame = 0; frame < kFrames; ++frame) {
      const double share = frame / (kFrames - 1.0);
      const std::vector<sim::Place> truth =
          places(kFirstExposure + frame, std::lerp(lowest_um, highest_um, share),
                 std::lerp(highest_um, lowest_um, share));
      scene_.render(truth, kFirstExposure + frame, image.pixels());
      const std::vector<Position>& positions = tracker.track(image.view());
      for (std::size_t i = 0; i < kCount; ++i) {
        if (!positions[i].valid()) continue;
        const double error_um = std::abs(positions[i].z_um - truth[i].z_um);
        ++valid;
        outcome.worst_z_um = std::max(outcome.worst_z_um, error_um);
        outcome.z_over_sigma += std::pow(error_um / positions[i].sigma_z_um, 2);
      }
    }
    outcome.valid_share = valid / (kFrames * kCount);
    outcome.z_over_sigma = std::sqrt(outcome.z_over_sigma / valid);
    return outcome;
  }

 private:
  /// The image is then six regions wide.
  static sim::Settings with_room(sim::Settings settings) {
    settings.beads = 16;
    return settings;
  }

  /// Each bead wanders by up to half a pixel, as it does at a high force.
  [[nodiscard]] std::vector<sim::Place> places(std::int64_t seed, double z_um, double neighbours_z_um) const {
    std::mt19937 random(seed);
    std::uniform_real_distribution<> wander(-0.5, 0.5);
    std::vector<sim::Place> beads(anchors_.size());
    for (std::size_t i = 0; i < beads.size(); ++i)
      beads[i] = {anchors_[i].x_px + wander(random), anchors_[i].y_px + wander(random),
                  i < kCount ? z_um : neighbours_z_um};
    return beads;
  }

  sim::Scene scene_;
  std::array<Point, 2 * kCount> anchors_;
  Calibration calibration_;
};

sim::Settings irregular() {
  return {.frames_per_plane = 3, .blotches = 0.015, .irregular = 1};
}

// The gradients show neither bead at the top of the stack.
// Labels: slow
TEST(Neighbours, OneThatTheGradientsHideIsLearnt) {
  const Pairs pairs(irregular(), 28);
  for (const BeadModel& model : pairs.models()) {
    ASSERT_EQ(model.neighbours.size(), 1);
    // A bead that is not round has no one centre.
    EXPECT_NEAR(std::hypot(model.neighbours[0].x_px, model.neighbours[0].y_px), 28, 1.5);
  }
  const Pairs::Outcome outcome = pairs.track();
  EXPECT_GT(outcome.valid_share, 0.9);
  EXPECT_LT(outcome.worst_z_um, kTrueUm);
}

// The gradients show both beads, but some pixels from where they are.
// Labels: slow
TEST(Neighbours, OneThatMisleadsTheGradientsLeavesZTrue) {
  const Pairs pairs(irregular(), 34);
  for (const BeadModel& model : pairs.models()) EXPECT_THAT(model.warnings, Not(HasSubstr("often be lost")));
  const Pairs::Outcome outcome = pairs.track();
  EXPECT_GT(outcome.valid_share, 0.95);
  EXPECT_LT(outcome.worst_z_um, kTrueUm);
}

// Labels: slow
TEST(Neighbours, OneOnTheInnerRingsGivesAWarningAndNoWrongHeight) {
  const Pairs pairs(irregular(), 23);
  for (const BeadModel& model : pairs.models())
    EXPECT_THAT(model.warnings, HasSubstr("covers its inner rings"));
  EXPECT_LT(pairs.track().worst_z_um, kTrueUm);
}

// Labels: slow
TEST(Neighbours, TellingThemApartAddsNoNoiseInDimLight) {
  const Pairs pairs({.roi = 40,
                     .pixel_um = 0.17,
                     .bead_radius_um = 1.34,
                     .background = 0.25,
                     .full_well_e = 1900,
                     .z_min_um = 3.4,
                     .z_max_um = 5.2,
                     .frames_per_plane = 3},
                    37);
  const Pairs::Outcome outcome = pairs.track();
  EXPECT_EQ(outcome.valid_share, 1);
  // The RMS of 300 errors scatters by 4%, and the noise of so short a stack adds about 10%.
  EXPECT_LT(outcome.z_over_sigma, 1.2);
}

}  // namespace
}  // namespace beadloop::test
