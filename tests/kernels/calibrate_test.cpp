#include "kernels/calibrate.hpp"

#include <algorithm>
#include <cmath>

#include "drivers/simulator.hpp"
#include "sim/motion.hpp"
#include "support/files.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

class Calibrate : public testing::Test {
 protected:
  Calibration from(const std::vector<double>& z_um, const SimulatedMovie::Script& script) {
    SimulatedMovie stack(rig.scene, std::ssize(z_um), script, 1'000'000);
    return calibrate(stack, z_um, rig.scene.anchors(), 64);
  }
  Calibration from(const std::vector<double>& z_um) {
    return from(z_um, [&](std::int64_t frame) { return sim::stack_places(rig.scene, frame, z_um[frame]); });
  }
  void expect_precise(const Calibration& calibration, double most) {
    Tracker tracker(calibration, rig.scene.format(), {BackendKind::cpu});
    const Scorecard score = rig.score(tracker, 500);
    EXPECT_EQ(score.valid_share(), 1);
    EXPECT_TRUE(all_between(score.error_over_bound(), 0.9, most));
  }

  Rig rig{quick(2)};
  std::vector<double> heights = sim::stack_heights(rig.scene.settings());
};

TEST_F(Calibrate, TakesDescendingSteps) {
  std::ranges::reverse(heights);
  expect_precise(from(heights), 1.15);
}

TEST_F(Calibrate, TakesUnevenStepsThatGoBackAndForth) {
  std::vector<double> z_um{4, 6};
  for (int i = 0; i < 150; ++i) z_um.push_back(4 + 2 * std::pow(std::sin(0.05 * i), 2));
  expect_precise(from(z_um), 1.15);
}

TEST_F(Calibrate, TakesAFewCoarseSteps) {
  std::vector<double> z_um;
  for (int plane = 0; plane <= 8; ++plane) z_um.insert(z_um.end(), 10, 4 + 0.25 * plane);
  expect_precise(from(z_um), 1.2);
}

TEST_F(Calibrate, TakesABeadThatNeverMoves) {
  expect_precise(from(heights, [&](std::int64_t frame) { return rig.places(0, 0, heights[frame]); }), 1.15);
}

TEST_F(Calibrate, FollowsABeadThatDrifts) {
  const auto drifting = [&](std::int64_t frame) {
    return rig.places(-3 + 0.15 * static_cast<double>(frame), 2, heights[frame]);
  };
  expect_precise(from(heights, drifting), 1.15);
}

TEST_F(Calibrate, MeasuresTheCamerasGain) {
  const sim::Settings& s = rig.scene.settings();
  const double gain = 255 / s.full_well_e;
  const double level = s.background * 255;
  const BeadModel& model = rig.calibration.models[0];
  EXPECT_NEAR(model.noise_gain / gain, 1, 0.06);
  const double variance = gain * level + std::pow(gain * s.read_noise_e, 2) + 1.0 / 12;
  EXPECT_NEAR(model.noise_gain * (level + model.noise_offset) / variance, 1, 0.02);
}

TEST_F(Calibrate, SetsAsideAPlaceWithNoBeadAndKeepsTheRest) {
  const Calibration calibration = from(heights, [&](std::int64_t frame) {
    return std::vector{sim::stack_places(rig.scene, frame, heights[frame])[1]};
  });
  EXPECT_THAT(calibration.models[0].failure, HasSubstr("no rings"));
  const auto truth = rig.places(0, 0, 5);
  const std::vector<Position> positions =
      Tracker(calibration, rig.scene.format(), {BackendKind::cpu}).track(rig.render(truth).view());
  EXPECT_EQ(positions[0].status, status::kLost);
  EXPECT_TRUE(is_at(positions[1], truth[1]));
}

TEST_F(Calibrate, NoticesAFocusThatDidNotMove) {
  const Calibration calibration =
      from(heights, [&](std::int64_t frame) { return sim::stack_places(rig.scene, frame, 5); });
  EXPECT_THAT(calibration.models[0].failure, HasSubstr("did the focus move"));
}

TEST_F(Calibrate, RefusesTooFewHeights) {
  EXPECT_THAT(refusal([&] { from({4, 4, 5, 5, 6, 6}); }), HasSubstr("at least 4 different z values, not 3"));
}

}  // namespace
}  // namespace beadloop::test
