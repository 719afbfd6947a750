// Beads that turn, with and without a film of a turn.
#include <cmath>

#include "calibration/calibrate.hpp"
#include "drivers/simulator.hpp"
#include "sim/motion.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

constexpr double kDegreeRad = kTurnRad / 360;

class TurningBeads : public OnEachPlatform {};
ON_EACH_PLATFORM(TurningBeads);

sim::Settings with_marker(double marker_um) {
  sim::Settings settings = quick();
  settings.marker_um = marker_um;
  settings.turns_per_frame = 0.03;
  settings.wander_rad = 0.1;
  return settings;
}

/// The same beads, calibrated without a film.
Calibration unfilmed(const Rig& rig) {
  SimulatedMovie stack = SimulatedMovie::stack(rig.scene);
  return calibrate(stack, sim::stack_heights(rig.scene.settings()), rig.scene.anchors(),
                   rig.scene.settings().roi);
}

/// The standard deviations of the first bead's errors through the scene's motion, and its RMS error bars.
struct Errors {
  Errors(Rig& rig, Tracker tracker, int frames, bool may_miss = false) {
    sim::Motion motion(rig.scene);
    std::array<double, 4> means{};
    int valid = 0;
    for (int frame = 0; frame < frames; ++frame) {
      const std::vector<sim::Place> truth = motion.next();
      const Position p = tracker.track(rig.render(truth).view())[0];
      if (!p.valid()) continue;
      ++valid;
      const std::array errors{p.x_px - truth[0].x_px, p.y_px - truth[0].y_px, p.z_um - truth[0].z_um,
                              p.angle_rad - truth[0].angle_rad};
      const std::array sigmas{p.sigma_x_px, p.sigma_y_px, p.sigma_z_um, p.sigma_angle_rad};
      for (std::size_t i = 0; i < errors.size(); ++i) {
        means[i] += errors[i];
        spread[i] += errors[i] * errors[i];
        bars[i] += 1.0 * sigmas[i] * sigmas[i];
      }
    }
    EXPECT_TRUE(may_miss || valid == frames) << valid;
    for (std::size_t i = 0; i < means.size(); ++i) {
      spread[i] = std::sqrt(spread[i] / valid - std::pow(means[i] / valid, 2));
      bars[i] = std::sqrt(bars[i] / valid);
    }
  }

  enum : std::uint8_t { kX, kY, kZ, kAngle };
  std::array<double, 4> spread{};
  std::array<double, 4> bars{};
};

// The movie makes six turns, so a wrong count of them would show.
// Labels: slow
TEST_P(TurningBeads, AMarkerGivesTheAngleAtThePhotonLimit) {
  Rig rig(with_marker(0.5));
  const Errors errors(rig, rig.tracker(options()), 200);
  const sim::Place bound = rig.scene.bound(5);
  EXPECT_LT(errors.spread[Errors::kAngle], 0.15 * kDegreeRad);
  EXPECT_LT(errors.spread[Errors::kAngle], 1.5 * bound.angle_rad);
  EXPECT_NEAR(errors.spread[Errors::kAngle] / errors.bars[Errors::kAngle], 1, 0.15);
  EXPECT_LT(errors.spread[Errors::kZ], 1.4 * bound.z_um);
}

// Labels: cuda_sanitized on cuda, slow
TEST_P(TurningBeads, AreFoundAtAnyAngleAndHeight) {
  Rig rig(with_marker(0.5));
  const Calibration& calibration = rig.calibration;
  for (int start = 0; start < 7; ++start) {
    std::vector<sim::Place> truth = rig.places(1.3, -2.1, 4.2 + 0.25 * start);
    truth[0].angle_rad = 0.93 * start - 2.9;
    const Position p = Tracker(calibration, rig.scene.format(), options()).track(rig.render(truth).view())[0];
    ASSERT_TRUE(p.valid()) << start;
    EXPECT_NEAR(p.angle_rad, truth[0].angle_rad, 0.5 * kDegreeRad) << start;
    EXPECT_NEAR(p.z_um, truth[0].z_um, 0.015) << start;
  }
}

// Its centre goes round a circle of 1.9 px.
// Labels: slow
TEST_P(TurningBeads, ReportThePointAboutWhichTheyTurn) {
  sim::Settings settings = with_marker(0.35);
  settings.attachment_um = 0.3;
  settings.wander_px = 0.1;
  Rig rig(settings);
  const Errors errors(rig, rig.tracker(options()), 100);
  EXPECT_LT(std::max(errors.spread[Errors::kX], errors.spread[Errors::kY]), 0.1);
}

// Labels: slow
TEST_P(TurningBeads, AFilmTellsTheBeadsShapeFromThatOfTheOptics) {
  sim::Settings settings = with_marker(0);
  settings.irregular = 1;
  settings.lopsided = 0.1;
  settings.astigmatism = 0.01;
  Rig rig(settings);
  const Errors errors(rig, rig.tracker(options()), 150);
  EXPECT_LT(errors.spread[Errors::kAngle], 1.5 * kDegreeRad);
  EXPECT_LT(errors.spread[Errors::kZ], errors.bars[Errors::kZ]);
  // The optics' part is seen at one height only, which costs some of the photon limit at the others.
  EXPECT_LT(errors.spread[Errors::kZ], 4 * rig.scene.bound(5).z_um);
}

// Labels: slow
TEST_P(TurningBeads, NeedNoFilmForTheirHeight) {
  for (const auto& [marker_um, irregular] : {std::pair(0.3, 0.0), {0.0, 1.0}}) {
    SCOPED_TRACE(irregular);
    sim::Settings settings = with_marker(marker_um);
    settings.irregular = irregular;
    Rig rig(settings);
    const Calibration calibration = unfilmed(rig);
    const Errors errors(rig, {calibration, rig.scene.format(), options()}, 150);
    const Errors by_qi(
        rig, {calibration, rig.scene.format(), {.kind = BackendKind::cpu, .method = {MethodKind::qi}}}, 150,
        true);
    EXPECT_LT(errors.spread[Errors::kZ], by_qi.spread[Errors::kZ]);
    // The round part of an irregular bead is not all of it, which adds about a quarter to the error of z.
    // The spread of so few frames scatters by 6%, and is 1.39 times its bar with SSE.
    for (const int axis : {Errors::kX, Errors::kY, Errors::kZ})
      EXPECT_LT(errors.spread[axis], 1.45 * errors.bars[axis]) << axis;
  }
}

TEST(TurningBead, ThatIsRoundHasNoAngle) {
  Rig rig(with_marker(0));
  const BeadModel& model = rig.calibration.models[0];
  EXPECT_TRUE(model.turning.filmed && !model.has_angle());
  const std::vector<sim::Place> truth = rig.places(0, 0, 5);
  const Position p = rig.tracker({BackendKind::cpu}).track(rig.render(truth).view())[0];
  EXPECT_TRUE(is_at(p, truth[0]));
  EXPECT_THAT(p.angle_rad, testing::IsNan());
}

// Labels: slow
TEST(TurningBead, GetsNoAngleFromPartOfATurn) {
  const sim::Scene scene(with_marker(0.35));
  SimulatedMovie stack = SimulatedMovie::stack(scene);
  SimulatedMovie part(scene, 40, [&](std::int64_t frame) {
    return std::vector<sim::Place>{
        {scene.anchors()[0].x_px, scene.anchors()[0].y_px, 5, 0.08 * static_cast<double>(frame)}};
  });
  const BeadModel model =
      calibrate(stack, sim::stack_heights(scene.settings()), scene.anchors(), 64, {}, {}, &part).models[0];
  EXPECT_FALSE(model.has_angle());
  EXPECT_THAT(model.warnings, testing::HasSubstr("of a whole turn"));
}

}  // namespace
}  // namespace beadloop::test
