#include "calibration/calibrate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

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

// Labels: slow
TEST_F(Calibrate, TakesDescendingSteps) {
  std::ranges::reverse(heights);
  expect_precise(from(heights), 1.15);
}

// Labels: slow
TEST_F(Calibrate, TakesUnevenStepsThatGoBackAndForth) {
  std::vector<double> z_um{4, 6};
  for (int i = 0; i < 150; ++i) z_um.push_back(4 + 2 * std::pow(std::sin(0.05 * i), 2));
  expect_precise(from(z_um), 1.15);
}

// Labels: slow
TEST_F(Calibrate, TakesAFewCoarseSteps) {
  std::vector<double> z_um;
  for (int plane = 0; plane <= 8; ++plane) z_um.insert(z_um.end(), 10, 4 + 0.25 * plane);
  expect_precise(from(z_um), 1.2);
}

// Labels: slow
TEST_F(Calibrate, TakesABeadThatNeverMoves) {
  expect_precise(from(heights, [&](std::int64_t frame) { return rig.places(0, 0, heights[frame]); }), 1.15);
}

// Labels: slow
TEST_F(Calibrate, FollowsABeadThatDrifts) {
  const auto drifting = [&](std::int64_t frame) {
    return rig.places(-3 + 0.15 * static_cast<double>(frame), 2, heights[frame]);
  };
  expect_precise(from(heights, drifting), 1.15);
}

/// The RMS errors of z, less its mean, and of the scale, over steps of kScaleStepUm.
std::pair<double, double> errors_along_z(Rig& rig, const Calibration& calibration) {
  constexpr int kFrames = 4;
  Tracker tracker(calibration, rig.scene.format(), {BackendKind::cpu});
  const sim::Settings& settings = rig.scene.settings();
  std::vector<double> errors;
  for (double z_um = settings.z_min_um + 0.3; z_um < settings.z_max_um - 0.3;) {
    errors.push_back(0);
    for (int frame = 0; frame < kFrames; ++frame)
      errors.back() += (tracker.track(rig.render(rig.places(0, 0, z_um)).view())[0].z_um - z_um) / kFrames;
    z_um += kScaleStepUm;
  }
  const auto count = static_cast<double>(errors.size());
  const double mean = std::reduce(errors.begin(), errors.end()) / count;
  double squares = 0;
  double step_squares = 0;
  for (std::size_t i = 0; i < errors.size(); ++i) {
    squares += std::pow(errors[i] - mean, 2);
    if (i > 0) step_squares += std::pow(errors[i] - errors[i - 1], 2);
  }
  return {std::sqrt(squares / count), std::sqrt(step_squares / (count - 1)) / kScaleStepUm};
}

// Labels: slow
TEST(Wobble, IsKeptOutOfTheScale) {
  constexpr int kStacks = 4;
  double squares = 0;
  double scale_squares = 0;
  for (int seed = 0; seed < kStacks; ++seed) {
    Rig rig({.beads = 1, .z_max_um = 8, .frames_per_plane = 5, .irregular = 0.5 * (seed % 2)});
    std::mt19937 random(seed);
    std::normal_distribution<> noise(0, 0.02);
    const std::vector<double> z_um = sim::stack_heights(rig.scene.settings());
    std::vector<double> own_um{noise(random)};
    while (own_um.size() < z_um.size())
      own_um.push_back(0.5 * own_um.back() + std::sqrt(0.75) * noise(random));
    SimulatedMovie stack(
        rig.scene, std::ssize(z_um),
        [&](std::int64_t frame) { return sim::stack_places(rig.scene, frame, z_um[frame] + own_um[frame]); },
        1'000'000);
    const Calibration calibration = calibrate(stack, z_um, rig.scene.anchors(), 64);
    EXPECT_NEAR(calibration.models[0].wobble_um, 0.02, 0.005);
    EXPECT_NEAR(calibration.models[0].scale_error, 0.012, 0.008);
    EXPECT_EQ(calibration.models[0].warnings, "");
    EXPECT_EQ(rig.calibration.models[0].wobble_um, 0);
    const auto [error_um, scale_error] = errors_along_z(rig, calibration);
    squares += error_um * error_um / kStacks;
    scale_squares += scale_error * scale_error / kStacks;
  }
  EXPECT_LT(std::sqrt(squares), 0.006);
  EXPECT_LT(std::sqrt(scale_squares), 0.02);
}

// Taking the debris for the beads' motion would bend z by over 100 nm.
// Labels: slow
TEST(Wobble, IsNotSeenInDebrisThatDriftsThroughTheStack) {
  Rig rig({.beads = 4,
           .frames_per_plane = 5,
           .blotches = 0.015,
           .debris = 2,
           .gain_noise = 0.005,
           .irregular = 1});
  for (const BeadModel& model : rig.calibration.models) EXPECT_EQ(model.wobble_um, 0);
  Tracker tracker = rig.tracker({BackendKind::cpu});
  EXPECT_LT(rig.score(tracker, 500).error().z_um, 0.03);
}

/// A stack during which the sample drifts by 2 px along x.
struct Drifting {
  Drifting(const sim::Settings& settings, bool and_back) : rig(settings) {
    std::vector<double> z_um = sim::stack_heights(settings);
    if (and_back) std::ranges::reverse_copy(sim::stack_heights(settings), std::back_inserter(z_um));
    const auto script = [&](std::int64_t frame) {
      std::mt19937 random(frame);
      std::normal_distribution<> wander(0, 0.05);
      std::vector<sim::Place> beads =
          rig.places(2.0 * static_cast<double>(frame) / static_cast<double>(z_um.size()), 0, z_um[frame]);
      for (sim::Place& bead : beads)
        bead = {bead.x_px + wander(random), bead.y_px + wander(random), bead.z_um};
      return beads;
    };
    SimulatedMovie stack(rig.scene, std::ssize(z_um), script, 1'000'000);
    calibration = calibrate(stack, z_um, rig.scene.anchors(), 64);
  }

  /// By how much a bead's x seems to change over the range.
  double coupling_px() {
    Tracker tracker(calibration, rig.scene.format(), {BackendKind::cpu});
    const double low_px = tracker.track(rig.render(rig.places(0, 0, 4.1)).view())[0].x_px;
    return tracker.track(rig.render(rig.places(0, 0, 5.9)).view())[0].x_px - low_px;
  }

  Rig rig;
  Calibration calibration;
};

// Labels: slow
TEST(Drift, IsToldFromALeanByTheWholeFieldOrByASweepBack) {
  sim::Settings leaning = quick();
  leaning.lean_px_per_um = 0.8;
  for (Drifting stack : {Drifting(quick(9), false), Drifting(leaning, true)}) {
    EXPECT_NEAR(stack.coupling_px(), 0, 0.2);
    EXPECT_NEAR(stack.calibration.models[0].drift_px, 2, 0.3);
    EXPECT_EQ(stack.calibration.models[0].warnings, "");
  }
}

// Labels: slow
TEST(Drift, ThatCannotBeToldFromALeanIsWarnedOf) {
  sim::Settings settings = quick(4);
  settings.frames_per_plane = 1;
  settings.z_step_um = 0.025;
  EXPECT_THAT(Drifting(settings, false).calibration.models[0].warnings, HasSubstr("could be drift"));
}

// Labels: slow
TEST_F(Calibrate, TakesImagesWithAlmostNoNoise) {
  sim::Settings settings = quick();
  settings.bits = 16;
  settings.full_well_e = 1e7;
  settings.read_noise_e = 0;
  settings.lopsided = 0.2;
  Rig quiet(settings);
  Tracker tracker = quiet.tracker({BackendKind::cpu});
  const Scorecard score = quiet.score(tracker, 100);
  EXPECT_EQ(score.valid_share(), 1);
  EXPECT_LT(score.error().z_um, 0.0005);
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

// Labels: slow
TEST_F(Calibrate, NoticesAFocusThatDidNotMove) {
  const Calibration calibration =
      from(heights, [&](std::int64_t frame) { return sim::stack_places(rig.scene, frame, 5); });
  EXPECT_THAT(calibration.models[0].failure, HasSubstr("did the focus move"));
}

// Labels: slow
TEST_F(Calibrate, WarnsOfAFocusThatMovedInWaves) {
  const Calibration calibration = from(heights, [&](std::int64_t frame) {
    return sim::stack_places(rig.scene, frame, heights[frame] + 0.08 * std::sin(7 * heights[frame]));
  });
  EXPECT_THAT(calibration.models[0].warnings, HasSubstr("did not move as logged"));
}

// Labels: slow
TEST_F(Calibrate, WarnsOfAFocusThatLaggedOnTheWayBack) {
  std::vector<double> z_um = heights;
  z_um.insert(z_um.end(), heights.rbegin(), heights.rend());
  const Calibration calibration = from(z_um, [&](std::int64_t frame) {
    return sim::stack_places(rig.scene, frame, z_um[frame] + (frame < std::ssize(heights) ? -0.06 : 0.06));
  });
  EXPECT_THAT(calibration.models[0].warnings, HasSubstr("did not move as logged"));
}

// Labels: slow
TEST_F(Calibrate, WarnsOfCoarseSteps) {
  EXPECT_THAT(
      Rig({.beads = 1, .z_min_um = 2, .z_max_um = 8, .z_step_um = 0.75}).calibration.models[0].warnings,
      HasSubstr("too coarse"));
}

// Labels: slow
TEST_F(Calibrate, WarnsOfAStackThatCrossesFocus) {
  EXPECT_THAT(Rig({.beads = 1,
                   .background = 0.1,
                   .z_min_um = -8,
                   .z_max_um = 6,
                   .z_step_um = 0.2,
                   .frames_per_plane = 2})
                  .calibration.models[0]
                  .warnings,
              HasSubstr("crosses focus"));
}

// The image turns back at a logged 4.4, as that of an opaque bead does in focus.
// Labels: slow
TEST_F(Calibrate, FlagsTheHeightsThatLookAlike) {
  const Calibration calibration = rig.calibrated_on(
      [&](double z_um) { return rig.places(0, 0, 3.9 + std::hypot(z_um - 4.4, 0.1)); }, rig.scene.anchors());
  EXPECT_THAT(calibration.models[0].warnings, HasSubstr("ambiguous"));
  EXPECT_NEAR(calibration.models[0].unusable_below_um, 1, 0.2);
  Tracker tracker(calibration, rig.scene.format(), {BackendKind::cpu});
  EXPECT_EQ(tracker.track(rig.render(rig.places(0, 0, 4.2)).view())[0].status, status::kOutOfRange);
  EXPECT_NEAR(tracker.track(rig.render(rig.places(0, 0, 5.1)).view())[0].z_um, 5.596, 0.01);
}

TEST_F(Calibrate, SetsAsideABeadWhoseHeightsAllLookAlike) {
  const Calibration calibration =
      rig.calibrated_on([&](double z_um) { return rig.places(0, 0, 3.9 + 2 * std::hypot(z_um - 5, 0.05)); },
                        rig.scene.anchors());
  EXPECT_THAT(calibration.models[0].failure, HasSubstr("z is ambiguous"));
}

TEST_F(Calibrate, SetsAsideAPlaceThatHasOnlyANeighboursFringes) {
  const Calibration calibration = rig.calibrated_on(
      [&](double z_um) { return std::vector{rig.places(42, 0, z_um)[0]}; }, {rig.scene.anchors()[0]});
  EXPECT_FALSE(calibration.models[0].usable());
}

TEST_F(Calibrate, RefusesTooFewHeights) {
  EXPECT_THAT(refusal([&] { from({4, 4, 5, 5, 6, 6}); }), HasSubstr("at least 4 different z values, not 3"));
}

}  // namespace
}  // namespace beadloop::test
