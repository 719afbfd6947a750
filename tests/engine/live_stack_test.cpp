#include "engine/live/live_stack.hpp"

#include <cmath>

#include "engine/calibrating.hpp"
#include "sim/motion.hpp"
#include "support/files.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

class LiveStacks : public InFolder {
 protected:
  LiveStacks() {
    setup = RunSetup::of(bead_list({scene.anchors()[0], scene.anchors()[3]}, kRoiPx, {}), scene.format(), 1);
  }

  /// The first bead has an unlisted neighbour, which wanders.
  std::vector<sim::Place> places(double z_um, int frame) {
    const auto [x, y] = scene.anchors()[0];
    return {{x, y, z_um},
            {scene.anchors()[3].x_px, scene.anchors()[3].y_px, z_um},
            {x + 36 + std::sin(frame), y + 9 + std::cos(2 * frame), z_um}};
  }

  void add_plane(double z_um, int frames, int failing_frame = -1) {
    stack.add_plane(z_um, frames, [&, frame = 0](const MutableImageView& into) mutable {
      if (frame++ == failing_frame) throw std::runtime_error("the camera is silent");
      scene.render(places(z_um, static_cast<int>(whole.size())), whole.size(), into);
      whole.emplace_back(into);
      return setup;
    });
  }

  static constexpr int kRoiPx = 48;
  sim::Scene scene{{.beads = 4, .roi = 160}};
  RunSetup setup;
  LiveStack stack{File(std::fopen(at("scratch").c_str(), "w+b")), scene.format()};
  std::vector<Image> whole;
};

TEST_F(LiveStacks, RegionsCalibrateAsWholeFramesDo) {
  for (int plane = 0; plane <= 20; ++plane) add_plane(4 + 0.1 * plane, 5);
  EXPECT_LT(stack.bytes(), whole.size() * scene.format().bytes() / 10);
  Frames frames(whole);
  const Calibration ours = calibrate_beads(*setup.calibration, stack, stack.heights(), nullptr, {});
  const Calibration theirs = calibrate_beads(*setup.calibration, frames, stack.heights(), nullptr, {});
  ASSERT_EQ(theirs.models[0].neighbours.size(), 1);
  EXPECT_EQ(ours.models[0].neighbours.size(), 1);
  Tracker by_ours(ours, scene.format(), {BackendKind::cpu});
  Tracker by_theirs(theirs, scene.format(), {BackendKind::cpu});
  double sum_of_squares = 0;
  for (int frame = 0; frame < 20; ++frame) {
    Image image(scene.format());
    scene.render(places(4.3 + 0.07 * frame, frame), 1000 + frame, image.pixels());
    const std::vector<Position> expected = by_theirs.track(image.view());
    const std::vector<Position> found = by_ours.track(image.view());
    for (std::size_t i = 0; i < 2; ++i) {
      sum_of_squares += std::pow((found[i].z_um - expected[i].z_um) / expected[i].sigma_z_um, 2) +
                        std::pow((found[i].x_px - expected[i].x_px) / expected[i].sigma_x_px, 2);
    }
  }
  // The neighbour's fits start elsewhere. A quarter of an error bar adds 3% to the error.
  EXPECT_LT(std::sqrt(sum_of_squares / 80), 0.25);
}

TEST_F(LiveStacks, APlaneThatFailsAddsNoFrameAndALaterBeadIsNotShown) {
  EXPECT_THROW(add_plane(4, 5, 3), std::runtime_error);
  EXPECT_EQ(stack.frames(), 0);
  add_plane(4, 1);
  EXPECT_TRUE(stack.shows(2));
  EXPECT_THROW(add_plane(5, 5, 3), std::runtime_error);
  add_plane(6, 2);
  EXPECT_THAT(stack.heights(), testing::ElementsAre(4, 6, 6));
  EXPECT_TRUE(stack.shows(1));
  EXPECT_FALSE(stack.shows(2));
}

}  // namespace
}  // namespace beadloop::test
