#include "engine/scene_calibration.hpp"

#include <gtest/gtest.h>

namespace beadloop::test {
namespace {

// Labels: slow
TEST(CalibrateScene, MovesACopyFromItsTwinByWholeRepeats) {
  const sim::Scene scene({.beads = 9,
                          .z_min_um = 4,
                          .z_max_um = 6,
                          .frames_per_plane = 2,
                          .gain_noise = 0.005,
                          .irregular = 0.2,
                          .repeat_beads = 2});
  const Calibration calibration = calibrate_scene(scene);
  ASSERT_EQ(calibration.models.size(), 9);
  EXPECT_FALSE(calibration.models[0] == calibration.models[1]);
  // In three columns, bead 7 is two rows below bead 1.
  EXPECT_TRUE(calibration.models[7] == calibration.models[1]);
  EXPECT_EQ(calibration.beads[7].x_px, calibration.beads[1].x_px);
  EXPECT_EQ(calibration.beads[7].y_px, calibration.beads[1].y_px + 2 * sim::spacing_px(scene.settings()));
  for (std::size_t i = 0; i < calibration.beads.size(); ++i) {
    EXPECT_NEAR(calibration.beads[i].x_px, scene.anchors()[i].x_px, 0.5);
    EXPECT_NEAR(calibration.beads[i].y_px, scene.anchors()[i].y_px, 0.5);
  }
}

}  // namespace
}  // namespace beadloop::test
