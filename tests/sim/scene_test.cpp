#include "sim/scene.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "sim/motion.hpp"
#include "support/files.hpp"

namespace beadloop::test {
namespace {

std::vector<float> rendered(const sim::Scene& scene, const std::vector<sim::Place>& beads, int exposure) {
  Image image(scene.format());
  scene.render(beads, exposure, image.pixels());
  return to_floats(image.view());
}

TEST(Scene, HasShotAndReadNoiseAtEveryDepth) {
  for (const sim::Settings& s : {sim::Settings{.bits = 8}, sim::Settings{.bits = 12, .read_noise_e = 80},
                                 sim::Settings{.bits = 16, .full_well_e = 100, .read_noise_e = 2}}) {
    const std::vector<float> pixels = rendered(sim::Scene(s), {}, 0);
    const auto count = static_cast<double>(pixels.size());
    const double mean = std::accumulate(pixels.begin(), pixels.end(), 0.0) / count;
    double variance = 0;
    for (const float pixel : pixels) variance += (pixel - mean) * (pixel - mean) / count;
    const double gain = ((1 << s.bits) - 1) / s.full_well_e;
    const double electrons = s.background * s.full_well_e;
    EXPECT_NEAR(mean / (gain * electrons), 1, 0.003);
    EXPECT_NEAR(variance / (gain * gain * (electrons + s.read_noise_e * s.read_noise_e) + 1.0 / 12), 1, 0.03);
  }
}

TEST(Scene, RepeatsForASeedAndExposure) {
  const sim::Scene scene({.beads = 1});
  EXPECT_EQ(rendered(scene, {{40, 50, 5}}, 3), rendered(sim::Scene({.beads = 1}), {{40, 50, 5}}, 3));
  EXPECT_NE(rendered(scene, {}, 3), rendered(scene, {}, 4));
  EXPECT_NE(rendered(scene, {}, 3), rendered(sim::Scene({.beads = 1, .seed = 2}), {}, 3));
}

TEST(Scene, PutsTheFirstPixelsCentreAtZero) {
  const sim::Scene scene({.beads = 1, .bits = 16, .full_well_e = 1e7, .read_noise_e = 0});
  const std::vector<float> pixels = rendered(scene, {{40, 50.5, 5}}, 0);
  const auto at = [&](int x, int y) { return pixels[y * scene.format().width + x]; };
  for (int d = 1; d < 25; ++d) {
    EXPECT_NEAR(at(40 - d, 50), at(40 + d, 50), 150);
    EXPECT_NEAR(at(40, 51 - d), at(40, 50 + d), 150);
  }
  EXPECT_GT(std::abs(at(40, 50) - at(0, 0)), 5000);
}

// The light that a weak absorber takes from the image is its volume times the absorption coefficient.
TEST(Optics, ConservesEnergy) {
  const sim::Settings s{.pixel_um = 0.1, .bead_radius_um = 1, .bead_index = 1.34, .bead_absorption = 0.002};
  const sim::Optics optics(s, 160);
  const double absorbed_um2 =
      4 * std::numbers::pi * s.bead_absorption / s.wavelength_um * 4 / 3 * std::numbers::pi;
  for (const double z : {3.0, 6.5}) {
    const std::vector<float> profile = optics.profile(z);
    const double step_um = s.pixel_um / sim::Optics::kSamplesPerPx;
    double missing_um2 = 0;
    for (int i = 0; i < std::ssize(profile); ++i)
      missing_um2 -= profile[i] * 2 * std::numbers::pi * i * step_um * step_um;
    EXPECT_NEAR(missing_um2 / absorbed_um2, 1, 0.05) << z;
  }
}

TEST(Scene, BoundFallsWithTheRootOfTheLight) {
  const sim::Place dim = sim::Scene({.bits = 16, .full_well_e = 1e4, .read_noise_e = 0}).bound(5);
  const sim::Place bright = sim::Scene({.bits = 16, .full_well_e = 4e4, .read_noise_e = 0}).bound(5);
  EXPECT_NEAR(dim.x_px / bright.x_px, 2, 0.01);
  EXPECT_NEAR(dim.z_um / bright.z_um, 2, 0.01);
}

TEST(Motion, HasTheSpreadAndMemoryAskedFor) {
  const sim::Scene scene({.beads = 1, .wander_px = 2, .wander_z_um = 3, .memory = 0.6});
  sim::Motion motion(scene);
  constexpr int kFrames = 50'000;
  double squares = 0;
  double products = 0;
  double before = 0;
  for (int frame = 0; frame < kFrames; ++frame) {
    const sim::Place place = motion.next()[0];
    const double offset = place.x_px - scene.anchors()[0].x_px;
    squares += offset * offset;
    products += offset * std::exchange(before, offset);
    ASSERT_TRUE(place.z_um > 3 && place.z_um < 7);
  }
  EXPECT_NEAR(std::sqrt(squares / kFrames), 2, 0.05);
  EXPECT_NEAR(products / squares, 0.6, 0.02);
}

TEST(Scene, RefusesSettingsOutOfRange) {
  EXPECT_THAT(refusal([] { sim::Scene({.bits = 17}); }),
              testing::HasSubstr("'bits' must be a whole number from 8 to 16"));
  EXPECT_THAT(refusal([] { sim::Scene({.z_max_um = 2}); }), testing::HasSubstr("z_max_um"));
}

}  // namespace
}  // namespace beadloop::test
