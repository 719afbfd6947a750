#include "calibration/find.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "sim/motion.hpp"

namespace beadloop::test {
namespace {

/// The scene's beads under light that falls to half, with a speck of dust and a scratch beside each.
Image dirty_field(const sim::Scene& scene, const std::vector<sim::Place>& beads) {
  Image image(scene.format());
  scene.render(beads, 0, image.pixels());
  const int spacing = scene.settings().roi * 3 / 2;
  for (int y = 0; y < scene.format().height; ++y) {
    for (int x = 0; x < scene.format().width; ++x) {
      const double speck = std::hypot(x % spacing - 8, y % spacing - 8);
      const bool scratch = x % spacing == spacing - 3 && y % spacing < spacing / 2;
      const double light = (1 - 0.5 * x / scene.format().width) * (1 - 0.5 * std::exp(-speck * speck / 6)) *
                           (scratch ? 0.5 : 1);
      std::uint8_t& pixel = image.pixels().row<std::uint8_t>(y)[x];
      pixel = static_cast<std::uint8_t>(pixel * light);
    }
  }
  return image;
}

TEST(Find, ReportsEveryBeadInReadingOrderAndNoDust) {
  for (const sim::Settings& settings :
       {sim::Settings{.beads = 23, .wander_z_um = 2}, sim::Settings{.beads = 9, .roi = 160, .pixel_um = 0.06},
        sim::Settings{.beads = 9, .background = 0.1, .full_well_e = 500, .read_noise_e = 1},
        sim::Settings{.beads = 16,
                      .roi = 40,
                      .pixel_um = 0.1,
                      .bead_radius_um = 0.5,
                      .z_min_um = 1.5,
                      .z_max_um = 3}}) {
    const sim::Scene scene(settings);
    const std::vector<sim::Place> truth = sim::Motion(scene).next();
    const FoundBeads found = find_beads(dirty_field(scene, truth).view(), settings.roi);
    ASSERT_EQ(found.beads.size(), truth.size());
    for (std::size_t i = 0; i < truth.size(); ++i) {
      EXPECT_LT(std::hypot(found.beads[i].x_px - truth[i].x_px, found.beads[i].y_px - truth[i].y_px), 2);
    }
  }
}

TEST(Find, ReportsNothingInAnEmptyField) {
  const sim::Scene scene({.beads = 16});
  Image image(scene.format());
  EXPECT_TRUE(find_beads(image.view(), 64).beads.empty());
  scene.render({}, 0, image.pixels());
  EXPECT_TRUE(find_beads(image.view(), 64).beads.empty());
  EXPECT_TRUE(find_beads(image.view(), 16).beads.empty());
}

TEST(Find, LeavesOutABeadAtTheEdge) {
  const sim::Scene scene({.beads = 4});
  Image image(scene.format());
  scene.render(std::vector<sim::Place>{{18, 50, 4}, {120, 130, 4}}, 0, image.pixels());
  const FoundBeads found = find_beads(image.view(), 64);
  EXPECT_EQ(found.beads.size(), 1);
  EXPECT_EQ(found.at_edge, 1);
}

TEST(Find, ScoresBeadsAndMarksDoubletsAndClosePairs) {
  const sim::Scene scene({.beads = 16});
  Image image(scene.format());
  const std::vector<sim::Place> beads{{60, 60, 5},   {190, 60, 5},  {310, 60, 5}, {60, 180, 5},
                                      {112, 180, 5}, {290, 300, 5}, {306, 300, 5}};
  scene.render(beads, 0, image.pixels());
  const std::vector<FoundBead> found = find_beads(image.view(), 64).beads;
  ASSERT_EQ(found.size(), 6);
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i].close, i == 3 || i == 4) << i;
    EXPECT_EQ(found[i].doublet, i == 5) << i;
    EXPECT_EQ(found[i].score > 0.6, i != 5) << i;
  }
}

TEST(Find, SuggestsARegionThatGrowsWithTheMagnification) {
  for (const int roi_px : {64, 112, 208}) {
    const sim::Scene scene({.beads = 4, .roi = roi_px, .pixel_um = 12.0 / roi_px});
    Image image(scene.format());
    scene.render(sim::Motion(scene).next(), 0, image.pixels());
    EXPECT_NEAR(suggest_roi(image.view()), roi_px, roi_px / 3.0);
  }
}

}  // namespace
}  // namespace beadloop::test
