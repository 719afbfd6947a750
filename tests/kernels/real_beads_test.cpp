// Beads that are not round, on a sensor that is not flat, among others.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/motion.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

class RealBeads : public OnEachPlatform {};
ON_EACH_PLATFORM(RealBeads);

sim::Settings real(int beads) {
  return sim::real_looking(quick(beads));
}

// Labels: slow
TEST_P(RealBeads, ComeNearThePhotonLimit) {
  Rig rig(real(4));
  Tracker tracker = rig.tracker(options());
  const Scorecard score = rig.score(tracker, 200);
  EXPECT_EQ(score.valid_share(), 1);
  EXPECT_TRUE(all_between(score.scatter_over_bound(), 0.9, 1.4));
}

// The calibration knows nothing of this pattern, so all of it is learnt from the movie.
// Labels: slow
TEST_P(RealBeads, TeachTheSensorsPatternAsTheyMove) {
  sim::Settings settings = quick();
  settings.wander_px = 4;
  const Calibration calibration = Rig(settings).calibration;
  settings.blotches = 0.02;
  settings.gain_noise = 0.02;
  const sim::Scene scene(settings);
  Tracker tracker(calibration, scene.format(), options());
  sim::Motion motion(scene);
  Image image(scene.format());
  std::vector<float> misfits;
  for (int frame = 0; frame < 400; ++frame) {
    const std::vector<sim::Place> truth = motion.next();
    scene.render(truth, frame, image.pixels());
    const Position position = tracker.track(image.view())[0];
    ASSERT_TRUE(position.valid()) << frame;
    misfits.push_back(position.misfit);
    if (frame < 300) continue;
    ASSERT_TRUE(is_at(position, truth[0])) << frame;
    ASSERT_LT(position.sigma_x_px, 1.25 * scene.bound(truth[0].z_um).x_px) << frame;
  }
  EXPECT_GT(misfits.front(), 1.5);
  EXPECT_LT(std::reduce(misfits.end() - 100, misfits.end()) / 100, 1.25);
}

// The drift takes the region out of its first map of gains, which must follow.
// Labels: slow
TEST_P(RealBeads, KeepLearningTheSensorAfterDrift) {
  sim::Settings settings = quick(4);
  Calibration calibration = Rig(settings).calibration;
  calibration.beads.resize(1);
  calibration.models.resize(1);
  settings.gain_noise = 0.02;
  const sim::Scene scene(settings);
  Tracker tracker(calibration, scene.format(), options());
  Image image(scene.format());
  Position position;
  for (int frame = 0; frame < 600; ++frame) {
    const double shift_px = std::min(frame, 45);
    const sim::Place truth{scene.anchors()[0].x_px + shift_px, scene.anchors()[0].y_px + 0.7 * shift_px, 5};
    scene.render({&truth, 1}, frame, image.pixels());
    position = tracker.track(image.view())[0];
    ASSERT_TRUE(is_at(position, truth)) << frame;
  }
  // Unlearnt, that pattern would more than double the variance.
  EXPECT_LT(position.sigma_x_px, 1.25 * scene.bound(5).x_px);
}

// A reference bead is stuck, and whatever moved it would move every extension.
// Labels: slow
TEST(RealBeadsOnCpu, LearningDoesNotMoveABeadThatStandsStill) {
  Rig rig(real(1));
  std::vector<Image> frames;
  frames.reserve(199);
  for (int i = 0; i < 199; ++i) frames.push_back(rig.render(rig.places(1.3, -2.1, 5.2)));
  Tracker tracker = rig.tracker({BackendKind::cpu, 1});
  const auto mean_of_all = [&] {
    sim::Place mean;
    for (const Image& frame : frames) {
      const Position p = tracker.track(frame.view())[0];
      mean = {mean.x_px + p.x_px / 199, mean.y_px + p.y_px / 199, mean.z_um + p.z_um / 199};
    }
    return mean;
  };
  const sim::Place first = mean_of_all();
  sim::Place last;
  for (int round = 0; round < 300; ++round) last = mean_of_all();
  const sim::Place bound = rig.scene.bound(5.2);
  EXPECT_NEAR(last.x_px, first.x_px, 0.2 * bound.x_px);
  EXPECT_NEAR(last.y_px, first.y_px, 0.2 * bound.y_px);
  EXPECT_NEAR(last.z_um, first.z_um, 0.2 * bound.z_um);
}

// Labels: slow
TEST_P(RealBeads, SubtractATrackedNeighbourAndDoNotMissItWhenItGoes) {
  Rig rig(quick(4));
  const auto pair_at = [&](double first_um, double second_um, int frame) {
    return std::vector{rig.places(20 + 0.5 * std::sin(frame), 20, first_um)[0],
                       rig.places(58, 44 + 0.7 * std::cos(2 * frame), second_um)[0]};
  };
  int frame = 0;
  std::vector<Point> listed;
  for (const sim::Place& bead : pair_at(5, 5, 0)) listed.push_back({bead.x_px, bead.y_px});
  const Calibration calibration = rig.calibrated_on(
      [&](double z_um) { return pair_at(z_um, z_um, std::lround(100 * z_um) + frame++ % 4); }, listed);
  Tracker tracker(calibration, rig.scene.format(), options());
  for (frame = 0; frame < 40; ++frame) {
    std::vector<sim::Place> truth = pair_at(4.4, 5.7, frame);
    if (frame >= 30) truth.pop_back();
    const std::vector<Position>& positions = tracker.track(rig.render(truth).view());
    // Each takes some frames to find the other's height.
    for (std::size_t bead = 0; frame >= 10 && bead < truth.size(); ++bead) {
      ASSERT_TRUE(is_at(positions[bead], truth[bead])) << frame;
      ASSERT_LT(positions[bead].sigma_z_um, 1.35 * rig.scene.bound(truth[bead].z_um).z_um) << frame;
      ASSERT_EQ(positions[bead].status, status::kValid | (frame < 30 ? status::kCrowded : 0)) << frame;
    }
    ASSERT_EQ(positions[1].valid(), frame < 30);
  }
}

// Labels: slow
TEST(RealBeadsOnCpu, TheIdOfACalibrationCoversItsFilters) {
  const sim::Settings settings = real(1);
  const sim::Scene scene(settings);
  const auto id_with = [&](const FilterChain& filters) { return calibrate_scene(scene, filters).id; };
  // This one changes no pixel.
  EXPECT_NE(id_with({}), id_with(parse_filters({"convolve:1"}, {})));
  EXPECT_EQ(id_with({}), id_with({}));
}

}  // namespace
}  // namespace beadloop::test
