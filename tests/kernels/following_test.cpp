// Regions that follow, beads that go missing, and the status that tells of it.
// Labels of all: extended on opencl SSSE3 AVX3
#include <algorithm>
#include <cmath>

#include "sim/motion.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

class Following : public OnEachPlatform {};
ON_EACH_PLATFORM(Following);

TEST_P(Following, StaysContinuousWhileTheRegionMoves) {
  Rig rig(quick());
  Tracker tracker = rig.tracker(options());
  for (int step = 0; step < 200; ++step) {
    const double shift = 0.07 * step;
    const auto truth = rig.places(shift, -0.6 * shift, 5);
    ASSERT_TRUE(is_at(tracker.track(rig.render(truth).view())[0], truth[0])) << shift;
  }
}

TEST_P(Following, FlagsAMissingBeadAtOnceAndFindsItAgain) {
  Rig rig(quick());
  for (const Calibration& calibration : {rig.calibration, rig.bead_list()}) {
    Tracker tracker(calibration, rig.scene.format(), options());
    ASSERT_TRUE(tracker.track(rig.render(rig.places(0, 0, 4.3)).view())[0].valid());
    for (int frame = 0; frame < 40; ++frame) {
      const Position gone = tracker.track(rig.render({}).view())[0];
      ASSERT_EQ(gone.status & ~status::kNoZ, status::kLost);
      ASSERT_TRUE(std::isnan(gone.x_px));
    }
    const auto back = rig.places(7, -9, 5.8);
    EXPECT_TRUE(is_at(tracker.track(rig.render(back).view())[0], back[0]));
  }
}

// Labels: slow
TEST_P(Following, FindsABeadThatComesBackFarAway) {
  const sim::Settings settings = quick(4);
  Rig rig(settings);
  rig.calibration.beads.resize(1);
  rig.calibration.models.resize(1);
  Tracker tracker = rig.tracker(options());
  const sim::Place far = rig.places(38, 25, 5)[0];
  Position last;
  for (int frame = 0; frame < 20; ++frame) {
    last = tracker.track(rig.render({far}).view())[0];
    if (last.valid()) break;
  }
  EXPECT_TRUE(is_at(last, far));
}

TEST_P(Following, DoesNotTakeTheNextBeadForALostOne) {
  Rig rig(quick(4));
  const sim::Place other = rig.places(40, 0, 5)[0];
  rig.calibration.beads[1] = {other.x_px, other.y_px};
  Tracker tracker = rig.tracker(options());
  for (int frame = 0; frame < 40; ++frame) {
    const auto& positions = tracker.track(rig.render({other}).view());
    ASSERT_FALSE(positions[0].valid());
    // With three beads of four gone, it takes a few frames to rule out that the stage has moved.
    ASSERT_TRUE(is_at(positions[1], other) || (frame < 4 && !positions[1].valid())) << frame;
  }
}

// Labels: slow
TEST_P(Following, LeavesOtherBeadsBitIdenticalWhenOneIsLost) {
  Rig rig(quick(4));
  Tracker with = rig.tracker(options());
  Tracker without = rig.tracker(options());
  sim::Motion motion(rig.scene);
  for (int frame = 0; frame < 30; ++frame) {
    Image image = rig.render(motion.next());
    const auto& a = with.track(image.view());
    if (frame >= 10 && frame < 20) copy_pixels(rig.render({}).view().crop(0, 0, 90, 90), image.pixels());
    const auto& b = without.track(image.view());
    ASSERT_EQ(b[0].valid(), frame < 10 || frame >= 20);
    for (int i = 1; i < 4; ++i)
      ASSERT_EQ(std::tie(a[i].x_px, a[i].y_px, a[i].z_um), std::tie(b[i].x_px, b[i].y_px, b[i].z_um));
  }
}

// Labels: slow
TEST_P(Following, FlagsZBeyondTheCalibration) {
  const Rig rig(quick());
  Rig wider({.beads = 1, .frames_per_plane = 1});
  Tracker tracker = rig.tracker(options());
  for (const double z : {5.9, 6.0, 6.12, 6.3, 6.9, 5.0, 4.0, 3.85, 3.1, 4.1}) {
    const auto truth = wider.places(0, 0, z);
    const Position position = tracker.track(wider.render(truth).view())[0];
    if (z >= 4 && z <= 6) {
      EXPECT_TRUE(is_at(position, truth[0]));
    } else {
      EXPECT_EQ(position.status & (status::kValid | status::kOutOfRange), status::kOutOfRange) << z;
    }
  }
}

TEST_P(Following, FlagsTheImageEdgeAndIsNeverWrongThere) {
  Rig rig(quick());
  Tracker tracker = rig.tracker(options());
  for (int step = -60; step <= 60; ++step) {
    const double shift = 60 - std::abs(step);
    const auto truth = rig.places(-shift, 0, 5);
    const Position position = tracker.track(rig.render(truth).view())[0];
    if (position.valid() || (shift < 27 && step < 0) || step > 55) {
      ASSERT_TRUE(is_at(position, truth[0])) << step;
      if (std::abs(shift - 16.5) > 1) {
        ASSERT_EQ((position.status & status::kAtEdge) != 0, shift > 16.5) << step;
      }
    }
    ASSERT_FALSE(position.valid() && shift > 30) << step;
  }
}

TEST_P(Following, FlagsSaturation) {
  Rig rig(quick());
  Tracker tracker = rig.tracker(options());
  Image image = rig.render(rig.places(0, 0, 5));
  EXPECT_EQ(tracker.track(image.view())[0].status, status::kValid);
  image.pixels().row<std::uint8_t>(30)[60] = 255;
  EXPECT_EQ(tracker.track(image.view())[0].status, status::kValid | status::kSaturated);
}

TEST_P(Following, LeavesOutDebrisUntilTooLittleOfTheBeadRemains) {
  Rig rig(quick());
  Tracker tracker = rig.tracker(options());
  const auto truth = rig.places(0, 0, 5);
  Image image = rig.render(truth);
  const Position clear = tracker.track(image.view())[0];
  EXPECT_NEAR(clear.misfit, 1, 0.1);
  for (int y = 40; y < 56; ++y) std::fill_n(image.pixels().row<std::uint8_t>(y) + 44, 24, 200);
  const Position covered = tracker.track(image.view())[0];
  EXPECT_EQ(covered.status, status::kValid | status::kCrowded);
  EXPECT_TRUE(is_at(covered, truth[0]));
  EXPECT_GT(covered.sigma_x_px, 1.1 * clear.sigma_x_px);
  for (int y = 22; y < 74; ++y) std::fill_n(image.pixels().row<std::uint8_t>(y) + 22, 52, 10);
  EXPECT_FALSE(tracker.track(image.view())[0].valid());
}

// Labels: slow
TEST_P(Following, FindsNothingInNoiseBlankOrBrokenImages) {
  Rig rig({.beads = 9,
           .roi = 24,
           .bead_radius_um = 0.5,
           .background = 0.1,
           .full_well_e = 1000,
           .z_min_um = 1,
           .z_max_um = 2});
  const ImageFormat floats{rig.scene.format().width, rig.scene.format().height, PixelType::f32};
  for (const Calibration& calibration : {rig.calibration, rig.bead_list()}) {
    Tracker tracker(calibration, rig.scene.format(), options());
    for (int frame = 0; frame < 300; ++frame) {
      ASSERT_TRUE(std::ranges::none_of(tracker.track(rig.render({}).view()), &Position::valid));
    }
    Tracker on_floats(calibration, floats, options());
    for (const float value : {0.0F, 255.0F, -1e30F, kUnknown, INFINITY}) {
      Image flat(floats);
      std::fill_n(flat.pixels().row<float>(0), floats.width * floats.height, value);
      EXPECT_TRUE(std::ranges::none_of(on_floats.track(flat.view()), &Position::valid)) << value;
    }
  }
}

// With this many beads, CUDA gathers their lines before it tracks.
// Labels: slow
TEST_P(Following, CopesWithJumpsAndLossesInALargeField) {
  Rig rig(quick(600));
  Tracker tracker = rig.tracker(options());
  std::vector<sim::Place> truth = rig.places(0, 0, 5);
  for (int frame = 0; frame < 7; ++frame) {
    for (sim::Place& bead : truth) bead.y_px += 0.4;
    if (frame == 2) truth[77].x_px += 9;
    const std::size_t present = frame == 4 ? 599 : 600;
    const auto& positions = tracker.track(rig.render({truth.begin(), truth.begin() + present}).view());
    for (std::size_t i = 0; i < present; ++i) ASSERT_TRUE(is_at(positions[i], truth[i])) << frame << " " << i;
    ASSERT_EQ(positions[599].valid(), present == 600);
  }
}

// Labels: slow
TEST_P(Following, TracksTenThousandBeads) {
  Rig rig(
      {.beads = 10'000, .roi = 16, .bead_radius_um = 0.5, .z_min_um = 1, .z_max_um = 2, .wander_px = 0.5});
  Tracker tracker = rig.tracker(options());
  const Scorecard score = rig.score(tracker, 3);
  EXPECT_EQ(score.valid_share(), 1);
  EXPECT_TRUE(all_between(score.error_over_bound(), 0.9, 1.15));
}

}  // namespace
}  // namespace beadloop::test
