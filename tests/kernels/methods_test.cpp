// The established methods over many frames: precision, error bars, status and agreement.
// Labels of all: extended on opencl SSSE3 AVX3
#include <algorithm>
#include <cmath>

#include "calibration/bound.hpp"
#include "sim/motion.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

constexpr std::array kRingMethods{MethodKind::qi, MethodKind::xcor, MethodKind::com, MethodKind::symmetry};

class Methods : public OnEachPlatform {};
ON_EACH_PLATFORM(Methods);

// Labels: slow
TEST_P(Methods, AreAsPreciseAsTheyShouldBeWithHonestErrorBars) {
  Rig rig({.beads = 4});
  for (const auto& [kind, most] : {std::pair{MethodKind::qi, 1.35},
                                   {MethodKind::xcor, 3},
                                   {MethodKind::com, 14},
                                   {MethodKind::symmetry, 2.2}}) {
    SCOPED_TRACE(Method{kind}.name());
    Tracker tracker = rig.tracker(options({kind}));
    const Scorecard score = rig.score(tracker, 150);
    EXPECT_EQ(score.valid_share(), 1);
    EXPECT_TRUE(all_between(score.error_over_bound(), 1, most));
    EXPECT_LT(score.error_over_bound().z_um, 1.4);
    // These methods do not model the pixels, so their bars are estimates. docs/other-methods.md says how
    // good.
    EXPECT_TRUE(all_between(score.error_over_sigma(), 0.85, 1.35));
  }
}

// Labels: slow
TEST_P(Methods, AgreeWithTheOtherBackEndsFrameByFrame) {
  Rig rig(quick(4));
  for (const MethodKind kind : kRingMethods) {
    SetUp();
    Tracker ours = rig.tracker(options({kind}));
    TearDown();
    Tracker best_cpu = rig.tracker({.kind = BackendKind::cpu, .method = {kind}});
    sim::Motion motion(rig.scene);
    for (int frame = 0; frame < 40; ++frame) {
      const Image image = rig.render(motion.next());
      const auto& a = ours.track(image.view());
      const auto& b = best_cpu.track(image.view());
      for (std::size_t i = 0; i < a.size(); ++i) {
        ASSERT_LT(std::hypot(a[i].x_px - b[i].x_px, a[i].y_px - b[i].y_px), 1e-3) << Method{kind}.name();
        ASSERT_NEAR(a[i].z_um, b[i].z_um, 5e-4);
      }
    }
  }
}

// Labels: slow
TEST_P(Methods, FillTheSameStatusBits) {
  Rig rig(quick());
  Rig wider({.beads = 1, .frames_per_plane = 1});
  for (const MethodKind kind : kRingMethods) {
    SCOPED_TRACE(Method{kind}.name());
    Tracker tracker = rig.tracker(options({kind}));
    const auto status_of = [&](const Image& image) { return tracker.track(image.view())[0].status; };
    EXPECT_EQ(status_of(rig.render({})), status::kLost);
    Image image = rig.render(rig.places(-4, 3, 5));
    EXPECT_EQ(status_of(image), status::kValid);
    image.pixels().row<std::uint8_t>(22)[16] = 255;
    EXPECT_EQ(status_of(image), status::kValid | status::kSaturated);
    EXPECT_EQ(status_of(wider.render(wider.places(-10, 0, 6.15))), status::kOutOfRange);
    EXPECT_EQ(status_of(rig.render(rig.places(-19, 0, 5))), status::kValid | status::kAtEdge);
    Rig other({.beads = 1, .bead_radius_um = 0.7, .frames_per_plane = 1});
    EXPECT_TRUE(status_of(other.render(other.places(-12, 0, 3))) & status::kPoorFit);
  }
}

// Labels: slow
TEST_P(Methods, FollowAFluorescentSpotAndLoseItWhenItIsDark) {
  const ImageFormat format = ImageFormat::of_depth(40, 40, 8);
  for (const Method& method : {Method{MethodKind::gauss}, gaussian_formula()}) {
    SCOPED_TRACE(method.name());
    Tracker tracker({16, {{20, 20}}}, format, options(method));
    double squares = 0;
    double over_sigma2 = 0;
    for (int frame = 0; frame < 500; ++frame) {
      const Point truth{20 + 4 * std::sin(0.2 * frame), 20 + 3 * std::cos(0.13 * frame)};
      const bool dark = frame >= 200 && frame < 400;
      const Position p = tracker.track(spot_image(format, truth, dark ? 0 : 60, 1.5, 2, frame).view())[0];
      ASSERT_EQ(p.valid(), !dark) << frame;
      if (dark) continue;
      squares += std::pow(p.x_px - truth.x_px, 2) / 300;
      over_sigma2 += std::pow((p.y_px - truth.y_px) / p.sigma_y_px, 2) / 300;
    }
    // With no background the limit would be the width over the root of the photons, 0.051 px.
    EXPECT_NEAR(std::sqrt(squares), method.kind == MethodKind::gauss ? 0.06 : 0.07, 0.012);
    if (method.kind == MethodKind::gauss) {
      EXPECT_NEAR(std::sqrt(over_sigma2), 1, 0.15);
    }
  }
}

// Labels: slow
TEST(Bound, MatchesTheSimulatorsForOtherLightAndRegions) {
  const sim::Settings settings{.beads = 1, .bits = 16, .read_noise_e = 30};
  const Rig rig(settings);
  sim::Settings dim = settings;
  dim.background /= 4;
  for (const auto& [scene, light] : {std::pair{sim::Scene(settings), 1.0}, {sim::Scene(dim), 0.25}}) {
    for (const Bound& bound : bounds_of(rig.calibration, 0, 64, light)) {
      EXPECT_NEAR(bound.sigma_x_px / scene.bound(bound.z_um).x_px, 1, 0.06) << bound.z_um;
      EXPECT_NEAR(bound.sigma_z_um / scene.bound(bound.z_um).z_um, 1, 0.1) << bound.z_um;
    }
  }
  const auto at_top = [&](int roi) { return bounds_of(rig.calibration, 0, roi, 1).back(); };
  EXPECT_GT(at_top(32).sigma_z_um, 1.5 * at_top(64).sigma_z_um);
}

}  // namespace
}  // namespace beadloop::test
