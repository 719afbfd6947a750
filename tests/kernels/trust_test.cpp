// What is not the bead must never be called valid.
#include <algorithm>
#include <cmath>

#include "core/setup.hpp"
#include "support/platforms.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

// Each repeat of this test takes new seeds, and looks at 4,000 regions on each platform.
// Labels: slow
TEST(Trust, NoRegionWithoutABeadIsValid) {
  static int repeat = 0;
  static Rig rig(quick(100));
  static const Calibration lopsided = [] {
    sim::Settings settings = quick(100);
    settings.lopsided = 0.1;
    return Rig(settings).calibration;
  }();
  const std::vector<std::function<void(sim::Settings&)>> kinds{
      [](auto&) {},
      [](auto& s) { s.read_noise_e = 3000; },
      [](auto& s) { s.background = 0.002; },
      [](auto& s) { s.background = 1; },
      [](auto& s) { s.debris = 1; },
      [](auto& s) { s.debris = 30; },
      [](auto& s) { s.blotches = 0.2; },
      [](auto& s) { s.hot_pixels = s.dead_pixels = 0.05; }};
  const Calibration& calibration = repeat % 2 == 0 ? rig.calibration : lopsided;
  auto trackers = trackers_everywhere(calibration, rig.scene.format());
  const Image beads = rig.render(rig.places(0, 0, 4.1 + 0.1 * (repeat % 19)));
  Image image(rig.scene.format());
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    sim::Settings settings = rig.scene.settings();
    settings.seed = 8 * repeat + static_cast<int>(kind);
    kinds[kind](settings);
    const sim::Scene empty(settings);
    // The first frame then meets beads that are being followed, and the others beads that are sought.
    for (auto& [name, tracker] : trackers) ASSERT_TRUE(tracker.track(beads.view())[0].valid());
    for (int frame = 0; frame < 5; ++frame) {
      empty.render({}, std::uint64_t{13} * frame, image.pixels());
      for (auto& [name, tracker] : trackers)
        ASSERT_TRUE(std::ranges::none_of(tracker.track(image.view()), &Position::valid))
            << name << " " << kind;
    }
  }
  ++repeat;
}

// Labels: slow
TEST(Trust, ARegionDoesNotHopToAnUnlistedNeighbour) {
  for (const bool in_the_stack : {true, false}) {
    for (const double distance_px : {34.0, 44.0, in_the_stack ? 62.0 : 50.0}) {
      const sim::Settings settings = quick(4);
      Rig rig(settings);
      rig.calibration.beads.resize(1);
      rig.calibration.models.resize(1);
      const sim::Place own = rig.places(0, 0, 5)[0];
      const sim::Place other = rig.places(0.8 * distance_px, 0.6 * distance_px, 4.5)[0];
      if (in_the_stack)
        rig.calibration = rig.calibrated_on(
            [&](double z_um) {
              return std::vector<sim::Place>{{own.x_px, own.y_px, z_um}, {other.x_px, other.y_px, z_um}};
            },
            {rig.scene.anchors()[0]});
      for (auto& [name, tracker] : trackers_everywhere(rig.calibration, rig.scene.format())) {
        SCOPED_TRACE(testing::PrintToString(std::tuple(name, in_the_stack, distance_px)));
        ASSERT_TRUE(tracker.track(rig.render({own}).view())[0].valid());
        ASSERT_TRUE(is_at(tracker.track(rig.render({own, other}).view())[0], own));
        const Image alone = rig.render({other});
        for (int frame = 0; frame < 20; ++frame) ASSERT_FALSE(tracker.track(alone.view())[0].valid());
        // Beside the nearest neighbour, a bead can take up to five frames to be found again.
        for (int frame = 0; frame < 4; ++frame) tracker.track(rig.render({own, other}).view());
        ASSERT_TRUE(is_at(tracker.track(rig.render({own, other}).view())[0], own));
      }
    }
  }
}

// Labels: slow
TEST(Trust, ZFarBeyondTheRangeIsNotValid) {
  for (const double lopsided : {0.0, 0.1}) {
    sim::Settings settings = quick();
    settings.lopsided = lopsided;
    const Rig rig(settings);
    settings.z_min_um = -8;
    settings.z_max_um = 16;
    const sim::Scene wide(settings);
    auto trackers = trackers_everywhere(rig.calibration, wide.format());
    Image image(wide.format());
    for (int step = 0; step < 120; ++step) {
      const auto truth = rig.places(0, 0, -7.9 + 0.2 * step);
      wide.render(truth, step, image.pixels());
      for (auto& [name, tracker] : trackers) {
        ASSERT_EQ(tracker.track(image.view())[0].valid(), std::abs(truth[0].z_um - 5) < 1)
            << name << " " << truth[0].z_um;
      }
    }
  }
}

// A small bead that absorbs looks nearly the same on both sides.
TEST(Trust, TheOtherSideOfFocusIsNotValidEvenAfterAChangeToTheRun) {
  sim::Settings settings{.beads = 1,
                         .pixel_um = 0.11,
                         .bead_radius_um = 0.525,
                         .bead_index = 1.75,
                         .bead_absorption = 0.2,
                         .frames_per_plane = 3};
  const Rig rig(settings);
  settings.z_min_um = -8;
  const sim::Scene wide(settings);
  FramePool pool(wide.format(), 1);
  for (const MethodKind method : {MethodKind::fit, MethodKind::qi}) {
    RunSetup setup = RunSetup::of(rig.calibration, wide.format(), 1);
    setup.method = {method};
    for_each_platform([&](const Platform& platform) {
      std::unique_ptr<Backend> backend = make_tracker(setup, pool, {platform.kind});
      std::vector<Position> positions(1);
      for (int step = 0; step < 60; ++step) {
        const auto truth = rig.places(0, 0, step == 0 || step > 54 ? 5 : -2.5 - 0.1 * step);
        wide.render(truth, step, pool[0]);
        if (step == 30) {
          std::unique_ptr<Backend> changed = make_tracker(setup, pool, {platform.kind});
          changed->continue_from(*backend);
          backend = std::move(changed);
        }
        backend->track(pool[0], positions);
        ASSERT_TRUE(is_at(positions[0], truth[0]) || (!positions[0].valid() && step > 0 && step < 59))
            << platform.name << " " << step;
      }
    });
  }
}

/// Bead `moved` of four follows `path`. The others must not notice, and it must never be wrong.
/// Returns its status in each frame, on the first platform.
std::vector<std::uint32_t> statuses_along(Rig& rig, std::size_t moved, const std::vector<Point>& path) {
  auto calm = trackers_everywhere(rig.calibration, rig.scene.format());
  auto eventful = trackers_everywhere(rig.calibration, rig.scene.format());
  std::vector<std::uint32_t> statuses;
  for (const Point& shift : path) {
    std::vector<sim::Place> truth = rig.places(0, 0, 5);
    const Image still = rig.render(truth);
    truth[moved].x_px += shift.x_px;
    truth[moved].y_px += shift.y_px;
    // Only the moved bead's quarter of the image differs.
    Image image = still;
    const int left = moved % 2 == 0 ? 0 : 96;
    const int top = moved < 2 ? 0 : 96;
    copy_pixels(rig.render(truth).view().crop(left, top, 96, 96), image.pixels().crop(left, top, 96, 96));
    for (std::size_t i = 0; i < calm.size(); ++i) {
      const std::vector<Position>& a = calm[i].second.track(still.view());
      const std::vector<Position>& b = eventful[i].second.track(image.view());
      for (std::size_t bead = 0; bead < 4; ++bead) {
        const auto all = [&](const Position& p) {
          return std::tuple(p.x_px, p.y_px, p.z_um, p.sigma_z_um, p.misfit, p.status);
        };
        EXPECT_TRUE(bead == moved || all(a[bead]) == all(b[bead])) << calm[i].first;
      }
      EXPECT_TRUE(!b[moved].valid() || is_at(b[moved], truth[moved])) << calm[i].first;
      if (i == 0) statuses.push_back(b[moved].status);
      EXPECT_TRUE(&shift != &path.back() || b[moved].status == status::kValid) << calm[i].first;
    }
  }
  return statuses;
}

// Labels: slow
TEST(Trust, ABeadThatDriftsOffEachEdgeIsFlaggedAndRecovered) {
  Rig rig(quick(4));
  for (const auto& [bead, way] : {std::pair(0, Point{-1, 0}), {0, {0, -1}}, {3, {1, 0}}, {3, {0, 1}}}) {
    std::vector<Point> path;
    for (int step = -35; step <= 35; ++step) {
      const double out_px = 70 - 2 * std::abs(step);
      path.push_back({out_px * way.x_px, out_px * way.y_px});
    }
    const std::vector<std::uint32_t> statuses = statuses_along(rig, bead, path);
    EXPECT_EQ(statuses[11], status::kValid | status::kAtEdge);
    EXPECT_EQ(statuses[17], status::kAtEdge);
    EXPECT_EQ(statuses[35] & status::kValid, 0);
    EXPECT_EQ(statuses[59], status::kValid | status::kAtEdge);
  }
}

// Labels: slow
TEST(Trust, ABeadThatJumpsByAQuarterOfItsRegionIsFoundAtOnce) {
  Rig rig(quick(4));
  const std::vector<Point> path{{0, 0}, {-16, 0}, {0, 0}, {0, -16}, {-16, 0}, {0, 16}, {0, 0}};
  for (const std::uint32_t found : statuses_along(rig, 0, path)) EXPECT_NE(found & status::kValid, 0);
}

}  // namespace
}  // namespace beadloop::test
