// Each fault of the simulator, in the stack and in the movie, on every platform that is present.
#include <cmath>

#include "sim/motion.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

// The RMS of 200 errors scatters by 5%, and a quick stack's noise adds about 10% that no error bar shows.
constexpr double kMinOverSigma = 0.85;
constexpr double kMaxOverSigma = 1.25;

/// Every position must be valid, near the truth, and as far from it as its error bars say. Returns the status
/// bits seen.
std::uint32_t expect_precise(Rig& rig, double most_over_bound, double most_over_sigma = kMaxOverSigma,
                             double least_over_sigma = kMinOverSigma) {
  std::vector<std::pair<std::string, Tracker>> trackers =
      trackers_everywhere(rig.calibration, rig.scene.format());
  std::vector cards(trackers.size(), Scorecard(rig.scene));
  std::uint32_t seen = 0;
  sim::Settings moving = rig.scene.settings();
  moving.wander_z_um = 0.3;
  const sim::Scene restless(moving);
  sim::Motion motion(restless);
  for (int frame = 0; frame < 200; ++frame) {
    const std::vector<sim::Place> truth = motion.next();
    const Image image = rig.render(truth);
    for (std::size_t i = 0; i < trackers.size(); ++i) {
      const std::vector<Position>& positions = trackers[i].second.track(image.view());
      cards[i].add(positions, truth);
      seen |= positions[0].status;
    }
  }
  for (std::size_t i = 0; i < trackers.size(); ++i) {
    SCOPED_TRACE(trackers[i].first);
    EXPECT_EQ(cards[i].valid_share(), 1);
    EXPECT_TRUE(all_between(cards[i].error_over_bound(), 0.9, most_over_bound));
    EXPECT_TRUE(all_between(cards[i].error_over_sigma(), least_over_sigma, most_over_sigma));
  }
  return seen;
}

Rig rig_with(const std::function<void(sim::Settings&)>& fault) {
  sim::Settings settings = quick();
  fault(settings);
  return Rig(settings);
}

TEST(Faults, NoneLeavesTheModelPlain) {
  const BeadModel model = Rig(quick()).calibration.models[0];
  EXPECT_TRUE(model.image.empty() && model.gains.empty() && model.neighbours.empty() &&
              model.centre_px.empty());
  EXPECT_EQ(model.warnings, "");
}

// Labels: slow
TEST(Faults, LopsidedAndAstigmaticRings) {
  Rig rig = rig_with([](auto& s) {
    s.lopsided = 0.15;
    s.astigmatism = 0.015;
  });
  EXPECT_EQ(expect_precise(rig, 1.25), status::kValid);
  EXPECT_FALSE(rig.calibration.models[0].image.empty());
}

// Labels: slow
TEST(Faults, ACentreThatMovesWithZ) {
  Rig rig({.beads = 4, .z_min_um = 4, .z_max_um = 6, .lean_px_per_um = 0.8});
  for (auto& [name, tracker] : trackers_everywhere(rig.calibration, rig.scene.format())) {
    for (const double z : {4.1, 5.0, 5.9}) {
      const auto truth = rig.places(0, 0, z);
      const Position position = tracker.track(rig.render(truth).view())[0];
      // The beads' own wandering in the stack limits this. Uncorrected, it would be 0.7 px.
      EXPECT_NEAR(position.x_px, truth[0].x_px, 0.08) << name;
      EXPECT_NEAR(position.y_px, truth[0].y_px, 0.08) << name;
    }
  }
}

// Labels: slow
TEST(Faults, AMovingNeighbour) {
  Rig rig = rig_with([](auto& s) { s.neighbour_px = 46; });
  EXPECT_EQ(expect_precise(rig, 1.3), status::kValid | status::kCrowded);
  EXPECT_EQ(rig.calibration.models[0].neighbours.size(), 1);
  EXPECT_NEAR(rig.calibration.models[0].clearance_px, 46, 3);
}

// Labels: slow
TEST(Faults, AStillNeighbourInsideTheRegion) {
  Rig rig = rig_with([](auto& s) {
    s.neighbour_px = 36;
    s.neighbour_wander_px = 0;
  });
  // What is left of its fringes widens the error bars by a fifth, whether or not it moves the bead.
  EXPECT_EQ(expect_precise(rig, 1.5, kMaxOverSigma, 0.75), status::kValid | status::kCrowded);
}

// Labels: slow
TEST(Faults, ANeighbourThatCameAfterTheStack) {
  Rig rig = rig_with([](auto& s) { s.neighbour_px = 46; });
  rig.calibration = Rig(quick()).calibration;
  EXPECT_EQ(expect_precise(rig, 1.85), status::kValid | status::kCrowded);
}

// Labels: slow
TEST(Faults, DustShadows) {
  Rig rig = rig_with([](auto& s) { s.dust = 5; });
  expect_precise(rig, 1.3);
  EXPECT_FALSE(rig.calibration.models[0].gains.empty());
}

// Labels: slow
TEST(Faults, DustThatCameAfterTheStack) {
  Rig rig = rig_with([](auto& s) { s.dust = 5; });
  rig.calibration = Rig(quick()).calibration;
  expect_precise(rig, 1.3);
}

// Labels: slow
TEST(Faults, Blotches) {
  Rig rig = rig_with([](auto& s) { s.blotches = 0.02; });
  // The part of them that is round about the bead passes for its rings, and scales its motion by up to 0.5%.
  // That is an error of scale, which the bars leave out and docs/method.md lists among the limits.
  EXPECT_EQ(expect_precise(rig, 1.6, 1.6), status::kValid);
  Tracker tracker = rig.tracker({BackendKind::cpu});
  EXPECT_LT(tracker.track(rig.render(rig.places(0, 0, 5)).view())[0].sigma_x_px,
            1.1 * rig.scene.bound(5).x_px);
}

// Labels: slow
TEST(Faults, HotAndDeadPixels) {
  Rig rig = rig_with([](auto& s) { s.hot_pixels = s.dead_pixels = 0.004; });
  EXPECT_EQ(expect_precise(rig, 1.25), status::kValid | status::kSaturated);
}

TEST(Faults, ATimestampInTheRegion) {
  Rig rig = rig_with([](auto& s) { s.timestamp_px = 64; });
  for (auto& [name, tracker] : trackers_everywhere(rig.calibration, rig.scene.format())) {
    for (int frame = 0; frame < 20; ++frame) {
      const auto truth = rig.places(-16, -16 - 0.2 * frame, 5);
      const Position position = tracker.track(rig.render(truth).view())[0];
      ASSERT_TRUE(is_at(position, truth[0])) << name;
      ASSERT_LT(position.sigma_z_um, 1.3 * rig.scene.bound(5).z_um);
    }
  }
}

// Labels: slow
TEST(Faults, Saturation) {
  Rig rig = rig_with([](auto& s) { s.background = 0.78; });
  EXPECT_EQ(expect_precise(rig, 1.3), status::kValid | status::kSaturated);
  EXPECT_THAT(rig.calibration.models[0].warnings, testing::HasSubstr("saturated"));
}

// Labels: slow
TEST(Faults, SaturationThatCameAfterTheStack) {
  Rig rig = rig_with([](auto& s) { s.background = 0.85; });
  rig.calibration = Rig(quick()).calibration;
  EXPECT_EQ(expect_precise(rig, 1.4), status::kValid | status::kSaturated);
}

// Labels: slow
TEST(Faults, Flicker) {
  Rig rig = rig_with([](auto& s) { s.flicker = 0.1; });
  expect_precise(rig, 1.25);
}

// Labels: slow
TEST(Faults, MotionBlurThatTheStackDidNotHave) {
  for (const double blur_px : {1.0, 3.0}) {
    SCOPED_TRACE(blur_px);
    Rig rig = rig_with([&](auto& s) { s.blur_px = blur_px; });
    rig.calibration = Rig(quick()).calibration;
    expect_precise(rig, 1.2 + 0.5 * blur_px);
  }
}

TEST(Faults, DebrisDriftingThrough) {
  Rig rig = rig_with([](auto& s) { s.debris = 2; });
  EXPECT_EQ(expect_precise(rig, 1.4), status::kValid | status::kCrowded);
}

// Labels: slow
TEST(Faults, ErrorBarsGrowWithABeadThatHasChanged) {
  Rig rig(quick());
  Rig changed = rig_with([](auto& s) { s.astigmatism = 0.01; });
  const auto truth = rig.places(0, 0, 5);
  for (auto& [name, tracker] : trackers_everywhere(rig.calibration, rig.scene.format())) {
    const Position before = tracker.track(rig.render(truth).view())[0];
    const Position after = tracker.track(changed.render(truth).view())[0];
    EXPECT_TRUE(is_at(after, truth[0])) << name;
    EXPECT_GT(after.sigma_x_px, 1.3 * before.sigma_x_px) << name;
    EXPECT_GT(after.misfit, 1.2 * before.misfit) << name;
  }
}

// The movie has almost no noise, so what changes with the place on the pixel grid is the method's own.
// Labels: extended, slow
TEST(Faults, ThePixelGridDoesNotShow) {
  for (const double lopsided : {0.0, 0.1}) {
    sim::Settings settings{.beads = 1, .bits = 16, .z_min_um = 4, .z_max_um = 6, .lopsided = lopsided};
    const Rig rig(settings);
    settings.full_well_e = 1e7;
    settings.read_noise_e = 0;
    const sim::Scene quiet(settings);
    for (auto& [name, tracker] : trackers_everywhere(rig.calibration, quiet.format())) {
      std::array<std::vector<double>, 3> errors;
      for (int step = 0; step < 64; ++step) {
        const auto [row, column] = std::div(step, 8);
        const auto truth = rig.places(0.25 * column + 0.03 * row, 0.25 * row + 0.03 * column, 5.03);
        Image image(quiet.format());
        quiet.render(truth, step, image.pixels());
        const Position p = tracker.track(image.view())[0];
        ASSERT_TRUE(p.valid());
        errors[0].push_back(p.x_px - truth[0].x_px);
        errors[1].push_back(p.y_px - truth[0].y_px);
        errors[2].push_back(p.z_um - truth[0].z_um);
      }
      const auto range = [&](int axis) {
        return std::ranges::max(errors[axis]) - std::ranges::min(errors[axis]);
      };
      RecordProperty(name + (lopsided > 0 ? "_lopsided" : ""),
                     testing::PrintToString(std::tuple(range(0), range(1), range(2))));
      EXPECT_LT(std::max(range(0), range(1)), 0.002) << name;
      EXPECT_LT(range(2), 0.0005) << name;
    }
  }
}

}  // namespace
}  // namespace beadloop::test
