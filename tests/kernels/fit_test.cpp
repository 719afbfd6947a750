// Precision of the fit: against the photon limit, and against a plain reference.
// Labels of all: extended on opencl SSSE3 AVX3
#include "reference/fit.hpp"

#include <cmath>

#include "sim/motion.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

class Fit : public OnEachPlatform {
 protected:
  static void expect_photon_limit(const sim::Settings& settings, double most) {
    Rig rig(settings);
    Tracker tracker = rig.tracker(options());
    const Scorecard score = rig.score(tracker, 400);
    EXPECT_EQ(score.valid_share(), 1);
    EXPECT_TRUE(all_between(score.error_over_bound(), 0.9, most));
    EXPECT_TRUE(all_between(score.error_over_sigma(), 0.9, most));
  }

  static void expect_reference(const Calibration& calibration, const Image& image) {
    Tracker tracker(calibration, image.view().format, options());
    // The second look starts with the region centred, as the reference has it.
    tracker.track(image.view());
    const Position ours = tracker.track(image.view())[0];
    ASSERT_TRUE(ours.valid());
    const Position exact = reference::fit(image.view(), calibration, 0, ours);
    EXPECT_NEAR(ours.x_px, exact.x_px, 0.1 * exact.sigma_x_px);
    EXPECT_NEAR(ours.y_px, exact.y_px, 0.1 * exact.sigma_y_px);
    EXPECT_NEAR(ours.z_um, exact.z_um, 0.25 * exact.sigma_z_um);
    EXPECT_NEAR(ours.sigma_x_px / exact.sigma_x_px, 1, 0.05);
    EXPECT_NEAR(ours.sigma_z_um / exact.sigma_z_um, 1, 0.05);
  }
};
ON_EACH_PLATFORM(Fit);

// Labels: slow
TEST_P(Fit, ReachesThePhotonLimitInBrightLight) {
  expect_photon_limit({.beads = 4}, 1.1);
}

// Labels: slow
TEST_P(Fit, ReachesThePhotonLimitInDimLight) {
  expect_photon_limit({.beads = 4, .seed = 2, .background = 0.1, .full_well_e = 500, .read_noise_e = 1},
                      1.15);
}

// Labels: slow
TEST_P(Fit, ReachesThePhotonLimitWhenReadNoiseDominates) {
  expect_photon_limit({.beads = 4, .roi = 48, .seed = 3, .bits = 16, .read_noise_e = 150}, 1.12);
}

// Labels: slow
TEST_P(Fit, ReachesThePhotonLimitOnSmallBeadsThatJump) {
  expect_photon_limit({.beads = 4,
                       .roi = 41,
                       .seed = 4,
                       .pixel_um = 0.1,
                       .bead_radius_um = 0.5,
                       .bits = 12,
                       .z_min_um = 1.5,
                       .z_max_um = 3.5,
                       .z_step_um = 0.05,
                       .wander_px = 2.5,
                       .wander_z_um = 2,
                       .memory = 0},
                      1.1);
}

// Labels: slow
TEST_P(Fit, MatchesTheReferenceForEverySizeAndDepth) {
  for (const auto& [roi, bits] : {std::pair{16, 8}, {33, 12}, {64, 8}, {70, 16}, {256, 8}}) {
    SCOPED_TRACE(roi);
    Rig rig({.beads = 1,
             .roi = roi,
             .pixel_um = std::min(10.0 / roi, 0.2),
             .bead_radius_um = roi < 40 ? 0.5 : 1.4,
             .bits = bits,
             .background = 0.25,
             .z_min_um = 1.5,
             .z_max_um = 2.5,
             .frames_per_plane = 2});
    for (const double z : {1.7, 2.03, 2.4})
      expect_reference(rig.calibration, rig.render(rig.places(z - 1.4, -0.3 * z, z)));
  }
}

// Labels: slow
TEST_P(Fit, MatchesTheReferenceOnFloatsUnderOtherLight) {
  for (const int roi : {48, 128}) {
    Rig rig({.beads = 1, .roi = roi, .z_min_um = 4, .z_max_um = 5, .frames_per_plane = 2});
    const std::vector<sim::Place> truth = rig.places(0.4, -1.2, 4.6);
    const std::vector<float> plain = to_floats(rig.render(truth).view());
    const int width = rig.scene.format().width;
    Image lit({width, width, PixelType::f32});
    for (int i = 0; i < std::ssize(plain); ++i) {
      const auto [y, x] = std::div(i, width);
      lit.pixels().row<float>(y)[x] =
          7 + plain[i] * (0.7F + 1e-3F * static_cast<float>(x) + 5e-4F * static_cast<float>(y));
    }
    expect_reference(rig.calibration, lit);
    EXPECT_TRUE(is_at(Tracker(rig.calibration, lit.view().format, options()).track(lit.view())[0], truth[0]));
  }
}

// Labels: slow
TEST_P(Fit, AgreesWithTheOtherBackEndsFrameByFrame) {
  Rig rig(quick(9));
  Tracker ours = rig.tracker(options());
  TearDown();
  Tracker best_cpu = rig.tracker({BackendKind::cpu, 1});
  sim::Motion motion(rig.scene);
  for (int frame = 0; frame < 100; ++frame) {
    const Image image = rig.render(motion.next());
    const auto& a = ours.track(image.view());
    const auto& b = best_cpu.track(image.view());
    for (std::size_t i = 0; i < a.size(); ++i) {
      ASSERT_NEAR(a[i].x_px, b[i].x_px, 1e-3);
      ASSERT_NEAR(a[i].y_px, b[i].y_px, 1e-3);
      ASSERT_NEAR(a[i].z_um, b[i].z_um, 5e-4);
    }
  }
}

TEST_P(Fit, ReadsFramesOutsideThePoolWithAnyStride) {
  Rig rig(quick());
  const std::vector<sim::Place> truth = rig.places(0, 0, 5);
  const Image whole = rig.render(truth);
  const ImageView part = whole.view().crop(3, 0, 89, 95);
  const FramePool pool(part.format, 1);
  std::vector<Position> positions(1);
  make_backend(rig.calibration, pool, options())->track(part, positions);
  EXPECT_TRUE(is_at(positions[0], {truth[0].x_px - 3, truth[0].y_px, 5}));
}

// Labels: slow
TEST_P(Fit, GivesXAndYWithHonestErrorBarsWithoutACalibration) {
  Rig rig(quick(4));
  Tracker tracker(rig.bead_list(), rig.scene.format(), options());
  const Scorecard score = rig.score(tracker, 200);
  EXPECT_EQ(score.valid_share(), 1);
  EXPECT_LT(score.error_over_bound().x_px, 1.35);
  EXPECT_NEAR(score.error_over_sigma().x_px, 1, 0.2);
  EXPECT_NEAR(score.error_over_sigma().y_px, 1, 0.2);
  const Position position = tracker.track(rig.render(rig.places(0, 0, 5)).view())[0];
  EXPECT_EQ(position.status, status::kValid | status::kNoZ);
  EXPECT_TRUE(std::isnan(position.z_um));
}

}  // namespace
}  // namespace beadloop::test
